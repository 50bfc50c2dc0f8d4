apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: proxy
          image: {{ .Values.image }}:{{ .Values.imageTag }}
          args:
            - --hosts={{ .Values.host }}
            - --access-log={{ .Values.accessLog }}
            {{- range $name, $port := .Values.ports }}
            - --listen={{ $name }}:{{ $port.number }}{{ with $port.redirectTo }},redirect={{ . }}{{ end }}
            {{- end }}
{{- with .Values.adminPassword }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}
data:
  admin: {{ b64enc . }}
{{- end }}
