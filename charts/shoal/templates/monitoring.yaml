{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
{{- $trust := include "shoal.hubTrust" $ | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "shoal.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Hubs and agents share one job, named after the release.
  jobLabel: shoal-fleet.github.io/member-of
  selector:
    matchLabels:
      {{- include "shoal.memberLabel" $ | nindent 6 }}
  endpoints:
  - port: metrics
    interval: {{ .interval }}
  - port: https
    interval: {{ .interval }}
    scheme: https
    tlsConfig:
      serverName: {{ quote $trust.name }}
      {{- if $trust.key }}
      ca:
        secret: {name: {{ quote $trust.secret }}, key: {{ quote $trust.key }}}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.metrics.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "shoal.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace `job="shoal"` (printf `namespace=%q, job=%q` $.Release.Namespace $.Release.Name) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "shoal.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  shoal.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
