{{/* What the names of the objects in the release's namespace start with. */}}
{{- define "unstick.fullname" -}}
{{ .Values.fullnameOverride | default .Values.nameOverride | default "unstick" }}
{{- end }}

{{/* What the names of roles and bindings start with. Most are cluster-wide, so by default it is the release's name. */}}
{{- define "unstick.rolePrefix" -}}
{{ .Values.fullnameOverride | default .Release.Name }}
{{- end }}

{{- define "unstick.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "unstick" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* commonLabels never reach a selector, which cannot change, and never replace a label that one uses. */}}
{{- define "unstick.labels" -}}
{{- $defaults := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (include "unstick.selector" . | fromYaml) (.Values.commonLabels | default dict) $defaults | toYaml }}
{{- end }}

{{/* hangs: {} turns it on, and is false to a template. */}}
{{- define "unstick.findsHangs" -}}
{{ if kindIs "map" (.Values.policy).hangs }}true{{ end }}
{{- end }}

{{/* The name of the Deployment that watches. */}}
{{- define "unstick.watcher" -}}
{{ include "unstick.fullname" . }}{{ if ne .Values.host "run" }}-exporter{{ end }}
{{- end }}

{{/* Its ServiceAccount. The stack's roles trust unstick-exporter and unstick-worker, so no override renames those. */}}
{{- define "unstick.watcherAccount" -}}
{{ eq .Values.host "run" | ternary (.Values.serviceAccount.name | default (include "unstick.fullname" .)) "unstick-exporter" }}
{{- end }}

{{/* Whoever runs the reconcile function, as the subjects of a binding. */}}
{{- define "unstick.actors" -}}
{{- if eq .Values.host "lambda" }}
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: {{ .Values.lambda.group | quote }}
{{- end }}
{{- if or (ne .Values.host "lambda") .Values.lambda.serviceAccount }}
- kind: ServiceAccount
  name: {{ eq .Values.host "run" | ternary (include "unstick.watcherAccount" .) (print "unstick-" .Values.host) | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
