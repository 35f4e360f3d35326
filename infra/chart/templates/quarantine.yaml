{{- if include "unstick.taints" . }}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $grant := dict "root" $ "name" "quarantine" "rules" $rights.quarantine "subjects" (include "unstick.actors" . | fromYamlArray) }}
{{- include "unstick.onlyOurTaint" $grant }}
{{- if .Values.rbac.create }}
  {{- include "unstick.role" $grant }}
  {{- include "unstick.binding" $grant }}
{{- end }}
{{- end }}
