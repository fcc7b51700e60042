{{- with .Values.hub.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "shoal.metadata" (list $ "hub") | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Requests carry tokens, so TLS is not optional.
  tls:
  - hosts: [{{ quote .host }}]
    {{- with .tlsSecretName }}
    secretName: {{ quote . }}
    {{- end }}
  rules:
  - host: {{ quote .host }}
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service:
            name: {{ $.Release.Name }}-hub
            port: {name: https}
{{- end }}
{{- end }}
