{{- if ne .Values.mode "none" }}
{{- $name := include "specshift.workload" . }}
{{- $clusterName := printf "%s-%s" $name .Release.Namespace }}
{{- $isOperator := eq .Values.mode "operator" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
rules:
  # The sweep, and updates of the ledger.
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, patch] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, patch] }
  # Its UID identifies the cluster.
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
  {{- if $isOperator }}
  # Version 71 reads storage classes.
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName }} }
{{ include "specshift.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ include "specshift.stateNamespace" . | quote }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
rules:
  - { apiGroups: [""], resources: [configmaps{{ if $isOperator }}, events{{ end }}], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ include "specshift.stateNamespace" . | quote }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
{{ include "specshift.subjects" . }}
{{- end }}
