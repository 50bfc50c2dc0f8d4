# Argo CD runs hooks only when something is out of sync. This changes with the chart, the image and the values.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "specshift.name" . }}-release
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" . | nindent 4 }}
  annotations:
    specshift/values-checksum: {{ list .Chart.Version (omit .Values "global") | toJson | sha256sum | quote }}
data:
  mode: {{ .Values.mode }}
  version: {{ .Values.image.tag | default .Chart.AppVersion | quote }}
