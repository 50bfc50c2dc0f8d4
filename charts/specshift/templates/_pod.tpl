{{- define "specshift.podMetadata" -}}
labels:
  {{- include "specshift.labels" . | nindent 2 }}
  app.kubernetes.io/component: {{ .Values.mode }}
{{- with .Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- /* Takes a list: the root context, and the arguments of the command. */}}
{{- define "specshift.podSpec" -}}
{{- $args := last . }}
{{- with first . }}
{{- $isOperator := eq .Values.mode "operator" }}
{{- $gitSecret := and $isOperator (or .Values.operator.git.tokenSecret .Values.operator.git.sshSecret) }}
{{- $args = concat $args (list (print "--state-namespace=" (include "specshift.stateNamespace" .)) "--backup-dir=/backups") .Values.extraArgs -}}
serviceAccountName: {{ include "specshift.workload" . }}
securityContext: {{ toJson .Values.podSecurityContext }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
terminationGracePeriodSeconds: 120
containers:
  - name: specshift
    image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
      {{- toYaml $args | nindent 6 }}
    env:
      - { name: HOME, value: /tmp }
    resources: {{ toJson .Values.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    {{- if $isOperator }}
    ports:
      - { name: http, containerPort: {{ .Values.operator.port }} }
    livenessProbe:
      httpGet: { path: /healthz, port: http }
      # A large repo keeps the process busy for some seconds.
      timeoutSeconds: 10
      periodSeconds: 20
      failureThreshold: 6
    readinessProbe:
      httpGet: { path: /readyz, port: http }
      timeoutSeconds: 10
    {{- end }}
    volumeMounts:
      - { name: tmp, mountPath: /tmp }
      - { name: backups, mountPath: /backups }
      {{- if $gitSecret }}
      - { name: git, mountPath: /etc/specshift/git, readOnly: true }
      {{- end }}
volumes:
  - { name: tmp, emptyDir: {} }
  - name: backups
    {{- with .Values.backups.existingClaim }}
    persistentVolumeClaim: { claimName: {{ quote . }} }
    {{- else }}
    emptyDir: {}
    {{- end }}
  {{- if $gitSecret }}
  - name: git
    secret: { secretName: {{ quote $gitSecret }} }
  {{- end }}
{{- end }}
{{- end }}
