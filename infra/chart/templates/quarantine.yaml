{{- if include "unstick.taints" . }}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $grant := dict "root" $ "name" "quarantine" "rules" $rights.quarantine "subjects" (include "unstick.actors" . | fromYamlArray) }}
{{- $confined := concat $grant.subjects (include "unstick.uninstaller" . | fromYamlArray) }}
{{- include "unstick.onlyOurTaint" (dict "root" $ "name" $grant.name "subjects" $confined) }}
{{- if .Values.rbac.create }}
  {{- include "unstick.role" $grant }}
  {{- include "unstick.binding" $grant }}
{{- end }}
{{- end }}
