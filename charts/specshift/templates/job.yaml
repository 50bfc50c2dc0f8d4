{{- range include "specshift.workloads" . | fromJsonArray }}
{{- if .hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    # It stays until the next upgrade, so that its report can be read.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: {{ int $.Values.job.backoffLimit }}
  activeDeadlineSeconds: {{ int $.Values.job.activeDeadlineSeconds }}
  template:
    {{- include "specshift.pod" (list $ .) | nindent 4 }}
{{- end }}
{{- end }}
