{{- /* What values.schema.json cannot say, or not with a helpful message. */ -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,45}$" .Release.Name) }}
{{- fail "the release's name starts the names of Services and pods; begin it with a letter, and use at most 46 letters, digits and dashes" }}
{{- end }}
{{- with .Values.hub }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "hub.ingress.enabled needs a name to serve; set hub.ingress.host" }}
{{- end }}
{{- if ne (empty .oidc.issuer) (empty .oidc.clientID) }}
{{- fail "hub.oidc.issuer and hub.oidc.clientID go together; set both or neither" }}
{{- end }}
{{- end }}
{{- with .Values.agent.autoscaling }}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail "agent.autoscaling.minReplicas is above maxReplicas; lower it" }}
{{- end }}
{{- if and .enabled (not (or (dig "requests" "memory" "" $.Values.agent.resources) (dig "limits" "memory" "" $.Values.agent.resources))) }}
{{- fail "agent.autoscaling measures against the memory request; set agent.resources.requests.memory" }}
{{- end }}
{{- end }}
