apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.deployment.replicas }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      nodeSelector: {{ toJson .Values.deployment.nodeSelector }}
      containers:
        - name: proxy
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          args:
            - --hosts={{ join "," .Values.hosts }}
            - --access-log={{ .Values.accessLog }}
            {{- range $name, $port := .Values.ports }}
            - --listen={{ $name }}:{{ $port.number }}{{ with ($port.redirect).port }},redirect={{ . }}{{ end }}
            {{- end }}
{{- with .Values.admin.password }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}
data:
  admin: {{ b64enc . }}
{{- end }}
