{{/*
Leaves the subjects, of the right to patch jobs and Kueue's Workloads, only what a requeue takes. There is one policy
for each group of resources that are suspended through the same field.
*/}}
{{- define "unstick.onlyRequeue" }}
{{- $rights := .root.Files.Get "generated/rights.yaml" | fromYaml }}
{{- $groups := $rights.suspendable }}
{{- range (.root.Values.policy).kinds }}
  {{- if .suspend }}
    {{- $resource := dict "group" (dir .apiVersion) "name" .resource }}
    {{- $name := printf "%s.%s" $resource.name $resource.group }}
    {{- $groups = append $groups (dict "name" $name "resources" (list $resource) "field" (splitList "." .suspend) "value" true) }}
  {{- end }}
{{- end }}
{{- range $groups }}
  {{- $rules := include "unstick.requeueRules" (merge (dict) . $rights.requeueKeys) }}
  {{- include "unstick.confine" (merge (dict "name" (print $.name "-" .name) "resources" .resources "rules" $rules) $) }}
{{- end }}
{{- end }}

{{/* Each variable that names a part of the object is a list of pairs: that part in the new object, and in the old. */}}
{{- define "unstick.requeueRules" -}}
{{- $message := printf "unstick may change nothing but %s, its own annotations and the nodes that it avoids" (join "." .field) }}
{{- $steps := list }}
{{- range $depth, $key := initial .field }}
  {{- $steps = append $steps (list (print "outer" (add1 $depth)) (print "outer" $depth) $key) }}
{{- end }}
{{- $steps = concat $steps (list (list "metadata" "outer0" "metadata") (list "annotations" "metadata" "annotations")) }}
{{- /* The keys of each part that may differ, as CEL. */}}
{{- $free := dict "metadata" (toJson (list "resourceVersion" "generation" "managedFields" "annotations")) "annotations" (toJson (list .mark .avoided)) }}
{{- range $depth, $key := .field }}
  {{- $_ := set $free (print "outer" $depth) (toJson (list $key)) }}
{{- end }}
{{- $_ := set $free "outer0" (toJson (list "metadata" "spec")) }}
{{- if .templates }}
  {{- $_ := set $free "outer1" (printf "[dyn(%q), dyn(variables.templatesKey)]" (index .field 1)) }}
  {{- $outer := "template" }}
  {{- range $key := list "spec" "affinity" "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" }}
    {{- $steps = append $steps (list $key $outer $key) }}
    {{- $_ := set $free $outer (toJson (list $key)) }}
    {{- $outer = $key }}
  {{- end }}
  {{- $_ := set $free $outer (toJson (list "nodeSelectorTerms")) }}
{{- end }}
{{- $value := "side" }}
{{- $managed := "entry[?'fieldsV1']" }}
{{- range .field }}
  {{- $value = printf "%s[?'%s']" $value . }}
  {{- $managed = printf "%s[?'f:%s']" $managed . }}
{{- end -}}
variables:
  - { name: outer0, expression: "[[dyn(object), dyn(oldObject)]]" }
  {{- if eq (.templates | default "") "one" }}
  - { name: templatesKey, expression: "'template'" }
  - { name: template, expression: "[[dyn(object.spec.template), dyn(oldObject.spec.template)]]" }
  {{- else if .templates }}
  {{- $_ := set $free "role" (toJson (list "template")) }}
  - name: templatesKey
    expression: "(dyn(oldObject.spec).filter(key, key.endsWith('ReplicaSpecs')) + [dyn('')])[0]"
  - { name: roles, expression: "variables.outer0[0].map(side, dyn(side.spec[?variables.templatesKey].orValue({})))" }
  - name: role
    expression: "(variables.roles[0].map(name, name) + variables.roles[1].map(name, name)).map(name, variables.roles.map(side, dyn(side[?name].orValue({'absent': true}))))"
  {{- $steps = prepend $steps (list "template" "role" "template") }}
  {{- end }}
  {{- range $steps }}
  - name: {{ index . 0 }}
    expression: {{ printf "variables.%s.map(pair, pair.map(side, dyn(side[?'%s'].orValue({}))))" (index . 1) (index . 2) | quote }}
  {{- end }}
  - name: suspended
    expression: {{ printf "variables.outer0[0].map(side, %s.orValue(%t) == %t)" $value (not .value) .value | quote }}
  - name: managers
    expression: {{ printf "variables.metadata[0].map(side, side.?managedFields.orValue([]).filter(entry, %s.hasValue()).map(entry, entry.manager))" $managed | quote }}
  {{- /* As in the product: the mark outlasts another client's resume, so the field's manager must be unstick too. */}}
  - name: ours
    expression: {{ printf "[0, 1].map(i, '%s' in variables.annotations[0][i] && (!has(variables.metadata[0][i].managedFields) || variables.managers[i].size() > 0 && variables.managers[i].all(manager, manager == '%s')))" .mark .manager | quote }}
  - { name: theirs, expression: "[0, 1].map(i, variables.suspended[i] && !variables.ours[i])" }
  {{- if .templates }}
  - name: avoided
    expression: {{ printf "variables.annotations[0].map(side, string(side[?'%s'].orValue('')).split(','))" .avoided | quote }}
  - name: ownersTerms
    expression: >-
      variables.requiredDuringSchedulingIgnoredDuringExecution.map(pair, [0, 1].map(i,
      pair[i].?nodeSelectorTerms.orValue([]).map(term, [dyn(term.?matchExpressions.orValue([])),
      dyn(term.?matchFields.orValue([]).filter(field, field.operator != 'NotIn' || !(field.values[0] in variables.avoided[i])))])))
  {{- end }}
validations:
  {{- range $part, $keys := $free }}
  - message: {{ $message }}
    expression: {{ printf "variables.%s.all(pair, pair.all(side, side.all(key, key in %s || key in pair[0] && key in pair[1] && pair[0][key] == pair[1][key])))" $part $keys | quote }}
  {{- end }}
  {{- if .templates }}
  - message: unstick may not change the node affinity that the job's owner set
    expression: >-
      variables.ownersTerms.all(pair, pair[0] == pair[1] ||
      pair.all(terms, terms.size() <= 1 && terms.all(term, term.all(requirements, requirements.size() == 0))))
  {{- end }}
  - message: unstick may not resume, or take over, what somebody else has suspended
    expression: "!variables.theirs[1] || variables.theirs[0]"
  - message: unstick may suspend only together with its annotation {{ .mark }}
    expression: "variables.suspended[1] || !variables.theirs[0]"
{{- end }}
