{{/* The account of the pod that undoes unstick's work at an uninstall, as the subjects of a binding. */}}
{{- define "unstick.uninstaller" -}}
- kind: ServiceAccount
  name: {{ print (include "unstick.fullname" .) "-uninstall" | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "unstick.shortLived" -}}
helm.sh/hook: {{ . }}
helm.sh/hook-weight: "-1"
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{/* The arguments that resume the requeued jobs of these namespaces, or of all. */}}
{{- define "unstick.releaseArgs" -}}
- release
- --policy=/etc/unstick/policy.yaml
{{- with . }}
- --namespaces={{ join "," . }}
{{- end }}
{{- end }}

{{/*
A hook that runs `steps` in turn, each a container's name and arguments, under an account that lasts only as long.
It is a bare pod, because Kueue or Volcano may hold a Job in a queue.
*/}}
{{- define "unstick.releaseHook" }}
{{- $values := .root.Values }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .account }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "unstick.labels" .root | nindent 4 }}
  annotations: {{- include "unstick.shortLived" .when | nindent 4 }}
---
{{- /* Another name keeps it out of the Service. A mesh's sidecar would keep it from ending. */}}
{{- $labels := dict "app.kubernetes.io/name" .account "sidecar.istio.io/inject" "false" }}
{{- $annotations := dict
  "helm.sh/hook" .when
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
  "helm.sh/hook-output-log-policy" "hook-failed"
  "linkerd.io/inject" "disabled"
}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ quote .account }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge $labels ($values.podLabels | default dict) (include "unstick.labels" .root | fromYaml) | toYaml | nindent 4 }}
  annotations: {{- merge $annotations ($values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  # Argo CD would wait for ever for an image that cannot be pulled.
  activeDeadlineSeconds: 280
  serviceAccountName: {{ quote .account }}
  {{- include "unstick.podSettings" $values | nindent 2 }}
  {{- range $field, $steps := dict "initContainers" (initial .steps) "containers" (list (last .steps)) }}
  {{- with $steps }}
  {{ $field }}:
    {{- range . }}
    - name: {{ .name }}
      {{- include "unstick.containerSettings" $.root | nindent 6 }}
      args: {{- toYaml .args | nindent 8 }}
      volumeMounts:
        - { name: config, mountPath: /etc/unstick, readOnly: true }
    {{- end }}
  {{- end }}
  {{- end }}
  volumes:
    - name: config
      configMap:
        name: {{ include "unstick.fullname" .root | quote }}
{{- end }}
