{{- if and .Values.rbac.create (include "unstick.findsHangs" .) }}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $watchers := list (dict "kind" "ServiceAccount" "name" (include "unstick.watcherAccount" .) "namespace" .Release.Namespace) }}
{{- $rules := $rights.logs }}
{{- if not .Values.policy.hangs.prometheus }}
  {{- $rules = concat $rules $rights.podMetrics }}
{{- end }}
{{- include "unstick.role" (dict "root" $ "name" "hangs" "rules" $rules) }}
{{- include "unstick.binding" (dict "root" $ "name" "hangs" "subjects" $watchers) }}

{{- /* With host: run, the home role covers this. */}}
{{- if and (eq .Values.mode "enforce") (ne .Values.host "run") }}
  {{- $lease := dict "root" $ "name" "hang-lease" "namespace" .Release.Namespace "roleKind" "Role" "rules" $rights.hangLease "subjects" $watchers }}
  {{- include "unstick.role" $lease }}
  {{- include "unstick.binding" $lease }}
{{- end }}
{{- end }}
