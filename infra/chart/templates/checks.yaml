{{- /* What the values' schema cannot say. This file renders nothing. */}}
{{- if and .Values.enforceNamespaces (ne .Values.mode "enforce") }}
  {{- fail "enforceNamespaces has no effect in observe mode. Set mode to enforce, or empty the list." }}
{{- end }}
{{- range .Values.enforceNamespaces }}
  {{- if contains "*" . }}
    {{- $way := printf "{maxMode: observe, overrides: [{match: {namespaces: [%q]}, maxMode: enforce}]}" . }}
    {{- fail (printf "enforceNamespaces cannot hold %s: a RoleBinding is in one namespace. List each, or empty the list, which grants the rights everywhere, and limit their use with policy: %s" . $way) }}
  {{- end }}
{{- end }}

{{- if and .Values.serviceAccount.name (ne .Values.host "run") }}
  {{- fail "serviceAccount.name is for host run. The stack's roles trust only unstick-exporter and unstick-worker." }}
{{- end }}

{{- if eq .Values.host "run" }}
  {{- if .Values.aws.queueUrl }}
    {{- fail "host run uses no queue. Set host to lambda or worker, or leave aws.queueUrl empty." }}
  {{- end }}
{{- else }}
  {{- range eq .Values.host "worker" | ternary (list "region" "queueUrl" "topicArn") (list "region" "queueUrl") }}
    {{- if not (get $.Values.aws .) }}
      {{- fail (printf "host %s needs aws.%s. Pass the stack's output HelmValues with --values." $.Values.host .) }}
    {{- end }}
  {{- end }}
  {{- if .Values.routes }}
    {{- fail (printf "With host %s the stack delivers to routes. Move them to its settings." .Values.host) }}
  {{- end }}
{{- end }}

{{- $variables := list }}
{{- range .Values.extraEnv }}
  {{- $variables = append $variables .name }}
{{- end }}
{{- $names := list }}
{{- range $route := .Values.routes }}
  {{- if has .name $names }}
    {{- fail (printf "Two routes are named %s." .name) }}
  {{- end }}
  {{- $names = append $names .name }}
  {{- if eq (empty .webhook) (empty .slack) }}
    {{- fail (printf "Route %s needs either webhook or slack." .name) }}
  {{- end }}
  {{- range $field, $secret := pick (.webhook | default .slack) "url" "signingKey" }}
    {{- if and (kindIs "map" $secret) (not (has $secret.env $variables)) }}
      {{- fail (printf "The %s of route %s must be {env: NAME}, with NAME in extraEnv." $field $route.name) }}
    {{- end }}
  {{- end }}
{{- end }}
