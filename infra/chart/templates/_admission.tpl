{{/* RBAC cannot name a field. This refuses the subjects' updates of the resources unless they pass the rules. */}}
{{- define "unstick.confine" }}
{{- $who := list }}
{{- range .subjects }}
  {{- if eq .kind "Group" }}
    {{- $who = append $who (printf "%q in request.userInfo.groups" .name) }}
  {{- else }}
    {{- $who = append $who (printf "request.userInfo.username == \"system:serviceaccount:%s:%s\"" .namespace .name) }}
  {{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "unstick.roleMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range .resources }}
      - { apiGroups: [{{ .group | default "" | quote }}], apiVersions: ["*"], operations: [UPDATE], resources: [{{ quote .name }}] }
      {{- end }}
  matchConditions:
    - name: is-unstick
      expression: {{ join " || " $who | quote }}
  {{- .rules | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "unstick.roleMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "unstick.rolePrefix" .root }}-{{ .name }}
  validationActions: [Deny]
{{- end }}

{{/* Takes two CEL values and a list of keys. The quoted expression holds if they differ in no other key. */}}
{{- define "unstick.sameBut" -}}
{{- $a := printf "dyn(%s)" (index . 0) }}
{{- $b := printf "dyn(%s)" (index . 1) }}
{{- $same := printf "key in %s && key in %s && %s[key] == %s[key]" $a $b $a $b }}
{{- printf "[%s, %s].all(side, side.all(key, key in %s || %s))" $a $b (toJson (index . 2)) $same | quote }}
{{- end }}
