{{- if not .Values.credentials.existingSecret }}
# Members fill this. Keys made here would change each time that the chart is rendered.
apiVersion: v1
kind: Secret
metadata:
  {{- include "shoal.metadata" (list . "credentials") | nindent 2 }}
type: Opaque
{{- end }}
