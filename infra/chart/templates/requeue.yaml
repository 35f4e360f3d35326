{{- if eq .Values.mode "enforce" }}
{{- $subjects := concat (include "unstick.actors" . | fromYamlArray) (include "unstick.uninstaller" . | fromYamlArray) }}
{{- $grant := dict "root" $ "name" "requeue" "subjects" $subjects }}
{{- include "unstick.onlyRequeue" $grant }}
{{- if .Values.rbac.create }}
  {{- /* A later upgrade reads the annotation, to release the jobs of the namespaces that it takes away. */}}
  {{- $where := dict "unstick.dev/namespaces" (join "," .Values.enforceNamespaces) }}
  {{- $rules := (include "unstick.rights" . | fromYaml).requeue }}
  {{- include "unstick.role" (merge (dict "rules" $rules "annotations" $where) $grant) }}
  {{- range uniq .Values.enforceNamespaces | default (list "") }}
    {{- include "unstick.binding" (merge (dict "namespace" .) $grant) }}
  {{- end }}
{{- end }}
{{- end }}
