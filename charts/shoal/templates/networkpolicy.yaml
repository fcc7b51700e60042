{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $members := list (dict "podSelector" (dict "matchLabels" (include "shoal.memberLabel" . | fromYaml))) }}
{{- range $role := list "agent" "hub" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "shoal.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "shoal.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
  - from: {{ toJson $members }}
    ports:
    - {port: 7946, protocol: TCP}
    - {port: 7946, protocol: UDP}
  {{- if eq $role "agent" }}
    - {port: 7947, protocol: TCP}
  {{- with $policy.metricsFrom }}
  - from: {{ toJson . }}
    ports:
    - {port: 7948, protocol: TCP}
  {{- end }}
  {{- else }}
  - ports:
    - {port: 8080, protocol: TCP}
    - {port: 8081, protocol: TCP}
    {{- with $policy.hubFrom }}
    {{- $test := dict "podSelector" (dict "matchLabels" (include "shoal.selector" (list $ "test") | fromYaml)) }}
    from: {{ append . $test | toJson }}
    {{- end }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
  - to: {{ toJson $members }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
