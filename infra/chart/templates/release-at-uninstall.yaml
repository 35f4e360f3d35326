{{- /*
Pauses unstick, resumes the jobs that it has requeued and removes its taints. The hook runs before the deletion, while
the release's own roles and admission policies still exist: Argo CD up to 3.3 never finishes deleting an application
that has a cluster-scoped delete hook.
*/}}
{{- if and .Values.rbac.create (eq .Values.mode "enforce") }}
{{- $rights := include "unstick.rights" . | fromYaml }}
{{- $subjects := include "unstick.uninstaller" . | fromYamlArray }}
{{- $args := include "unstick.releaseArgs" (uniq .Values.enforceNamespaces) | fromYamlArray }}
{{- $steps := list (dict "name" "jobs" "args" (append $args (print "--pause-in=" .Release.Namespace))) }}
{{- $rules := $rights.releaseJobs }}
{{- if include "unstick.taints" . }}
  {{- $steps = append $steps (dict "name" "nodes" "args" (list "nodes" "release")) }}
  {{- $rules = concat $rules $rights.releaseNodes }}
{{- end }}
{{- $grant := dict "root" $ "name" "uninstall" "rules" $rules "subjects" $subjects }}
{{- include "unstick.role" $grant }}
{{- include "unstick.binding" $grant }}
{{- include "unstick.releaseHook" (dict "root" $ "when" "pre-delete" "account" (first $subjects).name "steps" $steps) }}
{{- end }}
