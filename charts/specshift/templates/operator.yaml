{{- if eq .Values.mode "operator" }}
{{- $operator := .Values.operator }}
{{- $git := $operator.git }}
{{- $args := list "operator" (print "--git-url=" (required "Set operator.git.url to the values repo." $git.url)) }}
{{- $args = concat $args (list (print "--git-branch=" $git.branch) (print "--interval=" $operator.interval) (print "--listen=0.0.0.0:" $operator.port)) }}
{{- if and $git.tokenSecret $git.sshSecret }}
{{- fail "Set operator.git.tokenSecret or operator.git.sshSecret, not both." }}
{{- else if $git.tokenSecret }}
{{- $args = concat $args (list "--git-token-file=/etc/specshift/git/token" (print "--git-username=" $git.username)) }}
{{- else if $git.sshSecret }}
{{- $args = concat $args (list "--git-ssh-key=/etc/specshift/git/ssh-privatekey" "--git-known-hosts=/etc/specshift/git/known_hosts") }}
{{- end }}
{{- with $operator.sweepInterval }}{{ $args = append $args (print "--sweep-interval=" .) }}{{ end }}
{{- with $operator.helmfile.path }}{{ $args = append $args (print "--helmfile=" .) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "specshift.workload" . }}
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
    metadata:
      {{- include "specshift.podMetadata" . | nindent 6 }}
    spec:
      {{- include "specshift.podSpec" (list . $args) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "specshift.workload" . }}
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
