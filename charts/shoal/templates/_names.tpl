{{/* Helpers that take a list get the root context and a component. */}}

{{- define "shoal.selector" -}}
app.kubernetes.io/name: shoal
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Hubs, agents and their Services have this label, and the test pod does not. */}}
{{- define "shoal.memberLabel" -}}
shoal-fleet.github.io/member-of: {{ .Release.Name | quote }}
{{- end }}

{{- define "shoal.labels" -}}
{{- $root := first . -}}
{{ include "shoal.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "shoal.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "shoal.labels" . | nindent 2 }}
{{- end }}

{{- define "shoal.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "shoal.credentials" -}}
{{ .Values.credentials.existingSecret | default (printf "%s-credentials" .Release.Name) }}
{{- end }}

{{- define "shoal.hubService" -}}
{{ .Release.Name }}-hub.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "shoal.hubNames" -}}
{{- $service := include "shoal.hubService" . -}}
{{- $names := list (printf "%s-hub" .Release.Name) (trimSuffix ".svc" $service) $service (printf "%s.%s" $service .Values.clusterDomain) -}}
{{- if .Values.hub.ingress.enabled }}{{ $names = append $names .Values.hub.ingress.host }}{{ end -}}
{{ concat $names .Values.hub.tls.extraNames | uniq | join "," }}
{{- end }}

{{/* How a client in the cluster verifies the hub. With no key, the system's CAs do. */}}
{{- define "shoal.hubTrust" -}}
{{- $tls := .Values.hub.tls -}}
{{- if $tls.secretName -}}
secret: {{ $tls.secretName | quote }}
key: {{ $tls.caKey | quote }}
name: {{ $tls.serverName | default (include "shoal.hubService" .) | quote }}
{{- else -}}
secret: {{ include "shoal.credentials" . | quote }}
key: ca.crt
name: {{ include "shoal.hubService" . }}
{{- end }}
{{- end }}
