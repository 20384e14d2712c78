{{- /* Values that the schema allows one by one, but that do not go together. */ -}}
{{- $extender := .Values.extender }}
{{- if and .Values.tls.ca (include "headroom.makesCA" .) }}
{{- fail "tls.ca is the CA of tls.existingSecret or of tls.certManager.issuerRef, and neither is set" }}
{{- end }}
{{- if and .Values.tls.certManager.enabled .Values.tls.existingSecret }}
{{- fail "set either tls.certManager.enabled or tls.existingSecret, not both" }}
{{- end }}
{{- if and .Values.tls.certManager.issuerRef (not .Values.tls.certManager.enabled) }}
{{- fail "tls.certManager.issuerRef needs tls.certManager.enabled" }}
{{- end }}
{{- if and .Values.ingress.enabled (not (and .Values.ingress.host .Values.aggregator.enabled)) }}
{{- fail "ingress.enabled needs ingress.host and aggregator.enabled" }}
{{- end }}
{{- if and .Values.scheduler.enabled (not .Values.aggregator.enabled) }}
{{- fail "scheduler.enabled needs aggregator.enabled" }}
{{- end }}
{{- if and .Values.scheduler.enabled $extender.enabled (ne $extender.mode "enforce") }}
{{- fail "with extender.enabled, the values under extender apply to both schedulers, so scheduler.enabled needs extender.mode=enforce" }}
{{- end }}
{{- if and .Values.tls.extraNames .Values.tls.existingSecret }}
{{- fail "tls.extraNames cannot be added to the certificate in tls.existingSecret" }}
{{- end }}
{{- $policy := .Values.networkPolicy }}
{{- if and $policy.enabled .Values.aggregator.enabled $policy.clients (not $policy.scrapers) }}
{{- fail "the aggregator serves its API and its metrics on one port, so networkPolicy.clients would block Prometheus: also set networkPolicy.scrapers, to the same peers if nothing scrapes" }}
{{- end }}
{{- if $extender.enabled }}
{{- if not .Values.aggregator.enabled }}
{{- fail "extender.enabled needs aggregator.enabled" }}
{{- end }}
{{- if and (or $extender.namespaces $extender.nodes) (ne $extender.mode "enforce") }}
{{- fail "extender.namespaces and extender.nodes need extender.mode=enforce" }}
{{- end }}
{{- if and .Values.auth.existingSecret (not .Values.tls.clientCA) }}
{{- fail "with auth.existingSecret the chart makes no certificate for the scheduler: set tls.clientCA to the CA of your own" }}
{{- end }}
{{- end }}
