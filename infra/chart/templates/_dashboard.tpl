{{/* Grafana's panels, in rows that are 24 wide. A `stat` turns orange from `warnAt`. */}}
{{- define "unstick.panels" }}
{{- $ours := printf "job=%q, namespace=%q" (include "unstick.fullname" .) .Release.Namespace }}
{{- $jobs := include "unstick.jobSeries" . }}
{{- /* No series means none only while the exporter answers. */}}
{{- $zero := printf "0 * sum(unstick_watched_pods{%s})" $ours }}
- row: Stuck jobs and their GPUs
- title: Stuck jobs
  type: stat
  width: 4
  queries:
    - expr: sum(unstick_open_incidents{ {{- $jobs }}, state="Stuck"}) or {{ $zero }}
- title: GPUs that they hold
  type: stat
  width: 4
  warnAt: 1
  queries:
    - expr: sum(unstick_stuck_gpus{ {{- $jobs }}, state="Stuck"}) or {{ $zero }}
- title: GPU-hours held while stuck
  description: Over the dashboard's whole time.
  type: stat
  width: 4
  queries:
    - expr: sum(increase(unstick_stuck_gpu_seconds_total{ {{- $jobs }}}[$__range])) / 3600 or {{ $zero }}
- title: Requeued jobs
  description: Suspended by unstick, or being retried. They count as stuck until a retry runs.
  type: stat
  width: 4
  queries:
    - expr: sum(unstick_requeued_jobs{ {{- $jobs }}}) or {{ $zero }}
- title: GPUs that they gave back
  type: stat
  width: 4
  queries:
    - expr: sum(unstick_requeue_freed_gpus{ {{- $jobs }}}) or {{ $zero }}
- title: Suspect nodes
  type: stat
  width: 4
  warnAt: 1
  queries:
    - expr: sum(max by (cause, quarantine) (unstick_suspect_nodes{ {{- $ours }}})) or {{ $zero }}
- title: Stuck GPUs by team
  width: 8
  {{- if .Values.metricsByNamespace }}
  description: A team is a namespace.
  stacked: true
  queries:
    - expr: sum by (namespace) (unstick_stuck_gpus{ {{- $jobs }}, state="Stuck"})
      legend: "{{ `{{namespace}}` }}"
  {{- else }}
  type: text
  text: Set the chart's `metricsByNamespace` to see this, or run `unstick report -A`.
  {{- end }}
- title: Stuck GPUs by cause
  width: 8
  stacked: true
  queries:
    - expr: sum by (cause) (unstick_stuck_gpus{ {{- $jobs }}, state="Stuck"})
      legend: "{{ `{{cause}}` }}"
- title: Stuck jobs by cause
  width: 8
  stacked: true
  queries:
    - expr: sum by (cause) (unstick_open_incidents{ {{- $jobs }}, state="Stuck"})
      legend: "{{ `{{cause}}` }}"

- row: Actions, holds and nodes
- title: Actions in the last hour
  width: 8
  {{- if eq .Values.host "lambda" }}
  type: text
  text: The function counts its actions in CloudWatch.
  {{- else }}
  description: In observe mode, those that would have been taken.
  stacked: true
  queries:
    - expr: round(sum by (action, mode, cause) (increase(unstick_actions_total{ {{- $ours }}}[1h]))) > 0
      legend: "{{ `{{action}}, {{cause}} ({{mode}})` }}"
  {{- end }}
- title: Jobs whose action is held
  description: By the pause, an outage, the owner's annotation, the budget, or a Lease that may not be read.
  width: 8
  stacked: true
  queries:
    - expr: sum by (reason) (unstick_held_jobs{ {{- $jobs }}})
      legend: "{{ `{{reason}}` }}"
- title: Suspect nodes by cause
  description: unstick nodes names them.
  width: 8
  stacked: true
  queries:
    - expr: max by (cause, quarantine) (unstick_suspect_nodes{ {{- $ours }}})
      legend: "{{ `{{cause}} ({{quarantine}})` }}"

- row: unstick's own health
- title: Its pods that answer
  width: 8
  queries:
    - expr: sum(up{ {{- $ours }}})
      legend: answer
    - expr: count(up{ {{- $ours }}})
      legend: exist
- title: How far behind it is
  width: 8
  unit: s
  queries:
    - expr: max(unstick_check_overdue_seconds{ {{- $ours }}})
      legend: most overdue check
    - expr: max(time() - unstick_watch_last_success_timestamp_seconds{ {{- $ours }}})
      legend: quietest watch
    {{- if (.Values.policy).hangs }}
    - expr: max(unstick_hang_sample_age_seconds{ {{- $ours }}})
      legend: last look for hangs
    {{- end }}
- title: Its load
  width: 8
  queries:
    - expr: sum(unstick_watched_pods{ {{- $ours }}})
      legend: pods watched
    - expr: sum(unstick_unsent_messages{ {{- $ours }}})
      legend: messages not yet sent
{{- if ne .Values.host "lambda" }}
- title: Checks a second
  width: 12
  queries:
    - expr: sum by (result) (rate(unstick_messages_total{ {{- $ours }}}[$__rate_interval]))
      legend: "{{ `{{result}}` }}"
- title: From a message to its check
  width: 12
  unit: s
  queries:
    - expr: histogram_quantile(0.99, sum by (le) (rate(unstick_message_lag_seconds_bucket{ {{- $ours }}}[$__rate_interval])))
      legend: 99th percentile
{{- end }}
{{- end }}

{{/* Selects the series about jobs, whose namespace may be the job's and not unstick's. */}}
{{- define "unstick.jobSeries" -}}
job={{ include "unstick.fullname" . | quote }}
{{- if not .Values.metricsByNamespace }}, namespace={{ quote .Release.Namespace }}{{ end }}
{{- end }}
