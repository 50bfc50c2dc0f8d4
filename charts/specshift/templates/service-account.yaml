{{- if include "specshift.isOn" (.Values.serviceAccount).create }}
{{- range include "specshift.workloads" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .account }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "specshift.supportMetadata" (list $ . ($.Values.serviceAccount).annotations) | nindent 2 }}
{{- end }}
{{- end }}
