{{- if .Values.rbac.create }}
{{- $rights := include "unstick.rights" . | fromYaml }}
{{- $watchers := list (dict "kind" "ServiceAccount" "name" (include "unstick.watcherAccount" .) "namespace" .Release.Namespace) }}
{{- $actors := include "unstick.actors" . | fromYamlArray }}

{{- include "unstick.role" (dict "root" $ "name" "watch" "rules" $rights.watch) }}
{{- include "unstick.binding" (dict "root" $ "name" "watch" "subjects" $watchers) }}
{{- $observe := $rights.observe }}
{{- range prepend ((.Values.policy).overrides | default list) (.Values.policy | default dict) }}
  {{- if .readLogs }}
    {{- $observe = concat $observe $rights.logs }}
  {{- end }}
{{- end }}
{{- include "unstick.role" (dict "root" $ "name" "observe" "rules" (uniq $observe)) }}
{{- include "unstick.binding" (dict "root" $ "name" "observe" "subjects" $actors) }}

{{- if eq .Values.mode "enforce" }}
  {{- $policy := .Values.policy | default dict }}
  {{- $rules := $rights.enforce }}
  {{- range $policy.allowSpecEdits }}
    {{- $rules = concat $rules (get $rights.specEdits .) }}
  {{- end }}
  {{- include "unstick.role" (dict "root" $ "name" "enforce" "rules" (uniq $rules)) }}
  {{- range uniq .Values.enforceNamespaces }}
    {{- include "unstick.binding" (dict "root" $ "name" "enforce" "namespace" . "subjects" $actors) }}
  {{- else }}
    {{- include "unstick.binding" (dict "root" $ "name" "enforce" "subjects" $actors) }}
  {{- end }}

  {{- /* The function makes the Lease itself, so that no upgrade, rollback or reinstall can lift a pause. */}}
  {{- $pausers := concat $actors (include "unstick.uninstaller" . | fromYamlArray) }}
  {{- $home := dict "root" $ "name" "home" "namespace" .Release.Namespace "roleKind" "Role" "rules" $rights.home "subjects" $pausers }}
  {{- include "unstick.role" $home }}
  {{- include "unstick.binding" $home }}

  {{- $heartbeats := dict "root" $ "name" "heartbeats" "namespace" "kube-node-lease" "roleKind" "Role" "rules" $rights.heartbeats "subjects" $actors }}
  {{- include "unstick.role" $heartbeats }}
  {{- include "unstick.binding" $heartbeats }}
{{- end }}
---
# Whoever has view, edit or admin in a namespace can read its incidents, and none of them can change one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "unstick.rolePrefix" . }}-view
  labels:
    {{- include "unstick.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [unstick.dev]
    resources: [jobincidents]
    verbs: [get, list, watch]
{{- end }}
