{{- /*
Removes our taints once unstick has lost the right to: after an uninstall, or after the upgrade that turns quarantine
off. That upgrade is known by the role that it is about to delete, so no other release ever holds the right.
*/}}
{{- $when := "" }}
{{- if .Values.rbac.create }}
  {{- if include "unstick.taints" . }}
    {{- $when = "post-delete" }}
  {{- else if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (print (include "unstick.rolePrefix" .) "-quarantine") }}
    {{- $when = "post-upgrade" }}
  {{- end }}
{{- end }}
{{- if $when }}
{{- $name := print (include "unstick.fullname" .) "-release-nodes" }}
{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $shortLived := dict
  "helm.sh/hook" $when
  "helm.sh/hook-weight" "-1"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed"
}}
{{- $account := dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace }}
{{- $grant := dict "root" $ "name" "release-nodes" "rules" $rights.releaseNodes "subjects" (list $account) "annotations" $shortLived }}
{{- include "unstick.onlyOurTaint" $grant }}
{{- include "unstick.role" $grant }}
{{- include "unstick.binding" $grant }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "unstick.labels" . | nindent 4 }}
  annotations: {{- toYaml $shortLived | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "unstick.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $when }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 3
  # Argo CD would wait for ever for an image that cannot be pulled.
  activeDeadlineSeconds: 240
  template:
    metadata:
      {{- /* Another name keeps it out of the Service. A mesh's sidecar would keep it from ending. */}}
      {{- $labels := dict "app.kubernetes.io/name" $name "sidecar.istio.io/inject" "false" }}
      labels: {{- merge $labels (.Values.podLabels | default dict) (include "unstick.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations: {{- merge (dict "linkerd.io/inject" "disabled") (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ quote $name }}
      {{- include "unstick.podSettings" .Values | nindent 6 }}
      containers:
        - name: release
          {{- include "unstick.containerSettings" . | nindent 10 }}
          args: [nodes, release]
{{- end }}
