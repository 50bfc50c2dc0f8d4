{{- if eq .Values.mode "operator" }}
{{- $operator := .Values.operator }}
{{- $workload := include "specshift.workloads" . | fromJsonArray | first }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $workload.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" . | nindent 4 }}
spec:
  replicas: {{ $operator.replicas }}
  # An old pod would refuse the repo that the new one has migrated, and would hold on to the backup volume.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "specshift.selector" . | nindent 6 }}
      app.kubernetes.io/component: operator
  template:
    {{- include "specshift.pod" (list . $workload) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $workload.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" . | nindent 4 }}
spec:
  # The metrics matter most when it is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "specshift.selector" . | nindent 4 }}
    app.kubernetes.io/component: operator
  ports:
    - { name: http, port: {{ $operator.port }}, targetPort: http }
{{- end }}
