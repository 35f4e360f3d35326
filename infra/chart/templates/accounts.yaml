{{- if .Values.serviceAccount.create }}
{{- /* Each name, with its role for IRSA. */}}
{{- $accounts := dict (include "unstick.watcherAccount" .) "" }}
{{- if ne .Values.host "run" }}
  {{- $accounts = dict "unstick-exporter" .Values.aws.exporterRoleArn }}
{{- end }}
{{- if eq .Values.host "worker" }}
  {{- $_ := set $accounts "unstick-worker" .Values.aws.workerRoleArn }}
{{- else if and (eq .Values.host "lambda") .Values.lambda.serviceAccount }}
  {{- $_ := set $accounts "unstick-lambda" "" }}
{{- end }}
{{- range $name, $role := $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "unstick.labels" $ | nindent 4 }}
  {{- $irsa := empty $role | ternary (dict) (dict "eks.amazonaws.com/role-arn" $role) }}
  {{- with merge $irsa ($.Values.serviceAccount.annotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
