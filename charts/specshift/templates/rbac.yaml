{{- if include "specshift.isOn" (.Values.rbac).create }}
{{- range $workload := include "specshift.workloads" . | fromJsonArray }}
{{- $clusterName := printf "%s-%s" .name $.Release.Namespace }}
{{- $roles := list
  (dict "kind" "ClusterRole" "name" $clusterName "rules" (include "specshift.clusterRules" $))
  (dict "kind" "Role" "name" .name "rules" (include "specshift.stateRules" $) "namespace" (include "specshift.stateNamespace" $))
}}
{{- with and (not .hook) $.Values.operator.helmfile.rules }}
{{- $roles = append $roles (dict "kind" "ClusterRole" "name" (print $clusterName "-helmfile") "rules" (toYaml .)) }}
{{- end }}
{{- range $role := $roles }}
{{- range list .kind (print .kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $role.name }}
  {{- with $role.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "specshift.supportMetadata" (list $ $workload) | nindent 2 }}
{{- if eq . $role.kind }}
rules:
  {{- $role.rules | nindent 2 }}
{{- else }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $role.kind }}, name: {{ $role.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $workload.account }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
