{{- range splitList "\n---\n" .Values.manifests }}
{{- $spec := (fromYaml .).spec }}
{{- if eq (dig "chart" "spec" "chart" "" $spec) "proxy" }}
{{ toYaml $spec.values }}
{{- end }}
{{- range $spec.sources }}
{{- if eq .chart "proxy" }}
{{ .helm.values }}
{{- end }}
{{- end }}
{{- end }}
