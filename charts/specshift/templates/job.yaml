{{- if eq .Values.mode "job" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "specshift.workload" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "specshift.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # It stays until the next upgrade, so that its report can be read.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: {{ int .Values.job.backoffLimit }}
  activeDeadlineSeconds: {{ int .Values.job.activeDeadlineSeconds }}
  template:
    metadata:
      {{- include "specshift.podMetadata" . | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "specshift.podSpec" (list . (list "migrate" "--cluster-only")) | nindent 6 }}
{{- end }}
