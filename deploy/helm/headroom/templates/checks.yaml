{{- /* Values that the schema allows one by one, but that do not go together. */ -}}
{{- $extender := .Values.extender }}
{{- if and .Values.tls.ca (not .Values.tls.existingSecret) }}
{{- fail "tls.ca is the authority of tls.existingSecret, which is not set" }}
{{- end }}
{{- if and .Values.tls.extraNames .Values.tls.existingSecret }}
{{- fail "tls.extraNames cannot be added to the certificate in tls.existingSecret" }}
{{- end }}
{{- if $extender.enabled }}
{{- if not .Values.aggregator.enabled }}
{{- fail "extender.enabled needs aggregator.enabled" }}
{{- end }}
{{- if and (or $extender.namespaces $extender.nodes) (ne $extender.mode "enforce") }}
{{- fail "extender.namespaces and extender.nodes need extender.mode=enforce" }}
{{- end }}
{{- if and .Values.auth.existingSecret (not .Values.tls.clientCA) }}
{{- fail "with auth.existingSecret the chart makes no certificate for the scheduler: set tls.clientCA to the authority of your own" }}
{{- end }}
{{- end }}
