{{/* The rules of each role, with those for the kinds that the policy declares. */}}
{{- define "unstick.rights" }}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- range $kind := (.Values.policy).kinds }}
  {{- $declared := toJson $rights.declared | replace "GROUP" (dir .apiVersion) | replace "RESOURCE" .resource | fromJson }}
  {{- range $role, $rules := $declared }}
    {{- if or $kind.suspend (ne $role "requeue") }}
      {{- $_ := set $rights $role (concat (get $rights $role) $rules) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $rights }}
{{- end }}

{{/* A role and its binding are cluster-wide unless a namespace is given. */}}
{{- define "unstick.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}Role
metadata: {{- include "unstick.roleMetadata" . | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
{{- end }}

{{- define "unstick.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata: {{- include "unstick.roleMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind | default "ClusterRole" }}
  name: {{ include "unstick.rolePrefix" .root }}-{{ .name }}
subjects: {{- toYaml .subjects | nindent 2 }}
{{- end }}

{{- define "unstick.roleMetadata" -}}
name: {{ include "unstick.rolePrefix" .root }}-{{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "unstick.labels" .root | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
