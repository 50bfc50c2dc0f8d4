{{- if and (eq .Values.mode "operator") .Values.operator.helmfile.rules }}
{{- $name := printf "%s-%s-helmfile" (include "specshift.workload" .) .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
rules:
  {{- toYaml .Values.operator.helmfile.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "specshift.grantMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
{{ include "specshift.subjects" . }}
{{- end }}
