# Argo CD runs hooks only when something is out of sync. This changes with each release of the chart and the image.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "specshift.name" . }}-release
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" . | nindent 4 }}
data:
  mode: {{ .Values.mode }}
  version: {{ .Values.image.tag | default .Chart.AppVersion | quote }}
