{{- range $role := list "agent" "hub" }}
{{- with (get $.Values $role).disruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "shoal.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ .maxUnavailable }}
  # A pod that never gets ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "shoal.selector" (list $ $role) | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
