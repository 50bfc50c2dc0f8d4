{{- $files := include "specshift.registryFiles" . | fromJson }}
{{- range and $files (include "specshift.workloads" . | fromJsonArray) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name }}-registry
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "specshift.supportMetadata" (list $ .) | nindent 2 }}
data: {{ toJson $files }}
{{- end }}
