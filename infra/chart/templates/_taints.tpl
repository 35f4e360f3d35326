{{/* Whether this release taints nodes. */}}
{{- define "unstick.taints" -}}
{{ if and .Values.quarantineNodes (eq .Values.mode "enforce") }}true{{ end }}
{{- end }}

{{/* Leaves the subjects, of the right to patch nodes, only our own taint. */}}
{{- define "unstick.onlyOurTaint" }}
{{- $rules := include "unstick.taintRules" (.root.Files.Get "generated/rights.yaml" | fromYaml).taint }}
{{- include "unstick.confine" (dict "root" .root "name" .name "subjects" .subjects "annotations" .annotations "resources" (list (dict "name" "nodes")) "rules" $rules) }}
{{- end }}

{{- define "unstick.taintRules" -}}
variables:
  - { name: ours, expression: {{ squote . | quote }} }
  - { name: before, expression: "has(oldObject.spec.taints) ? oldObject.spec.taints : []" }
  - { name: after, expression: "has(object.spec.taints) ? object.spec.taints : []" }
validations:
  {{- range $part, $free := dict "metadata" (list "resourceVersion" "generation" "managedFields") "spec" (list "taints") }}
  - message: unstick may change nothing of a node but its own taint
    expression: {{ include "unstick.sameBut" (list (print "object." $part) (print "oldObject." $part) $free) }}
  {{- end }}
  - message: unstick may change no taint but its own
    expression: variables.after.filter(t, t.key != variables.ours) == variables.before.filter(t, t.key != variables.ours)
  - message: unstick may set its own taint only as NoSchedule
    expression: variables.after.all(t, t.key != variables.ours || t.effect == 'NoSchedule')
{{- end }}
