{{- define "specshift.name" -}}
{{- (contains "specshift" .Release.Name | ternary .Release.Name (printf "%s-specshift" .Release.Name)) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- /* A hook's objects are not part of the release, so they must not share a name with the operator's. */}}
{{- define "specshift.workload" -}}
{{ include "specshift.name" . }}-{{ eq .Values.mode "job" | ternary "migrate" "operator" }}
{{- end }}

{{- define "specshift.stateNamespace" -}}
{{ .Values.stateNamespace | default .Release.Namespace }}
{{- end }}

{{- define "specshift.selector" -}}
app.kubernetes.io/name: specshift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "specshift.labels" -}}
{{ include "specshift.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* The Job's rights come just before it, and go when it has succeeded. */}}
{{- define "specshift.grantMetadata" -}}
labels:
  {{- include "specshift.labels" . | nindent 2 }}
{{- if eq .Values.mode "job" }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: "-10"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}

{{- define "specshift.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "specshift.workload" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
