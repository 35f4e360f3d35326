{{- /*
An upgrade stops the old pods first, so the new image reads the new settings before anything changes. Argo CD runs this
as a PreSync hook. It is a bare pod, because Kueue or Volcano may hold a Job in a queue.
*/}}
{{- if (.Values.upgradeCheck | default (dict "enabled" true)).enabled }}
{{- $name := print (include "unstick.fullname" .) "-upgrade-check" }}
{{- $files := (include (print .Template.BasePath "/config.yaml") . | fromYaml).data }}
{{- /* Another name keeps it out of the Service. A mesh's sidecar would keep it from ending. */}}
{{- $labels := dict "app.kubernetes.io/name" $name "sidecar.istio.io/inject" "false" }}
{{- $annotations := dict
  "helm.sh/hook" "pre-upgrade"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
  "helm.sh/hook-output-log-policy" "hook-failed"
  "linkerd.io/inject" "disabled"
}}
{{- range $file, $content := $files }}
  {{- $_ := set $annotations (print "files.unstick.dev/" $file) $content }}
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge $labels (.Values.podLabels | default dict) (include "unstick.labels" . | fromYaml) | toYaml | nindent 4 }}
  annotations: {{- merge $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  # Argo CD would wait for ever for an image that cannot be pulled.
  activeDeadlineSeconds: 240
  automountServiceAccountToken: false
  {{- /* Your own account may hold the pull secrets. The chart's does not exist yet at Argo CD's first sync. */}}
  {{- if not .Values.serviceAccount.create }}
  serviceAccountName: {{ include "unstick.watcherAccount" . | quote }}
  {{- end }}
  {{- include "unstick.podSettings" .Values | nindent 2 }}
  containers:
    - name: check
      {{- include "unstick.containerSettings" . | nindent 6 }}
      args:
        - policy
        - check
        - /etc/unstick/policy.yaml
        {{- if .Values.routes }}
        - --routes=/etc/unstick/routes.yaml
        {{- end }}
      volumeMounts:
        - name: config
          mountPath: /etc/unstick
          readOnly: true
  volumes:
    # The release's ConfigMap still holds the old files.
    - name: config
      downwardAPI:
        items:
          {{- range keys $files | sortAlpha }}
          - path: {{ . }}
            fieldRef:
              fieldPath: metadata.annotations['files.unstick.dev/{{ . }}']
          {{- end }}
{{- end }}
