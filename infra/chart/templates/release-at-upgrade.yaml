{{- /*
Resumes the jobs and removes the taints that unstick has just lost the right to undo. That upgrade is known by the roles
that it is about to change, so no other release ever holds these rights.
*/}}
{{- if .Values.rbac.create }}
{{- $rights := include "unstick.rights" . | fromYaml }}
{{- $prefix := include "unstick.rolePrefix" . }}
{{- $account := dict "kind" "ServiceAccount" "name" (print (include "unstick.fullname" .) "-release") "namespace" .Release.Namespace }}
{{- $grant := dict "root" $ "subjects" (list $account) "annotations" (include "unstick.shortLived" "post-upgrade" | fromYaml) }}
{{- $steps := list }}

{{- /* The namespaces where jobs could be requeued, and no longer can be resumed. "" is all of them. */}}
{{- $lost := list }}
{{- $enforces := eq .Values.mode "enforce" }}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (print $prefix "-requeue") }}
{{- if and $role (or (not $enforces) .Values.enforceNamespaces) }}
  {{- range dig "metadata" "annotations" "unstick.dev/namespaces" "" $role | splitList "," | uniq }}
    {{- if and (not (has . $.Values.enforceNamespaces)) (or (not .) (lookup "v1" "Namespace" "" .)) }}
      {{- $lost = append $lost . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if $lost }}
  {{- $jobs := merge (dict "name" "release-jobs" "rules" (concat $rights.releaseJobs $rights.requeue)) $grant }}
  {{- include "unstick.onlyRequeue" $jobs }}
  {{- include "unstick.role" $jobs }}
  {{- range $lost }}
    {{- include "unstick.binding" (merge (dict "namespace" .) $jobs) }}
  {{- end }}
  {{- $steps = append $steps (dict "name" "jobs" "args" (include "unstick.releaseArgs" (compact $lost) | fromYamlArray)) }}
{{- end }}

{{- if and (not (include "unstick.taints" .)) (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (print $prefix "-quarantine")) }}
  {{- $nodes := merge (dict "name" "release-nodes" "rules" $rights.releaseNodes) $grant }}
  {{- include "unstick.onlyOurTaint" $nodes }}
  {{- include "unstick.role" $nodes }}
  {{- include "unstick.binding" $nodes }}
  {{- $steps = append $steps (dict "name" "nodes" "args" (list "nodes" "release")) }}
{{- end }}

{{- if $steps }}
  {{- include "unstick.releaseHook" (dict "root" $ "when" "post-upgrade" "account" $account.name "steps" $steps) }}
{{- end }}
{{- end }}
