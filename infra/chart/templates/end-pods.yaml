{{- /* Leaves the function, of the right to patch pods, only the deadline and our annotation. */}}
{{- define "unstick.podRules" -}}
variables:
  - { name: before, expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}" }
  - { name: after, expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}" }
validations:
  {{- $metadata := list "object.metadata" "oldObject.metadata" (list "resourceVersion" "generation" "managedFields" "annotations") }}
  {{- $spec := list "object.spec" "oldObject.spec" (list "activeDeadlineSeconds") }}
  {{- range list $metadata $spec (list "variables.after" "variables.before" (list .)) }}
  - message: unstick may change nothing of a pod but its activeDeadlineSeconds and the annotation {{ $ }}
    expression: {{ include "unstick.sameBut" . }}
  {{- end }}
{{- end }}

{{- if and (eq .Values.mode "enforce") (has "Pod" ((.Values.policy | default dict).allowSpecEdits | default list)) }}
{{- $rules := include "unstick.podRules" (.Files.Get "generated/rights.yaml" | fromYaml).podAnnotation }}
{{- $actors := include "unstick.actors" . | fromYamlArray }}
{{- include "unstick.confine" (dict "root" $ "name" "end-pods" "subjects" $actors "resources" (list (dict "name" "pods")) "rules" $rules) }}
{{- end }}
