{{/* Takes the root, a component and its rules for ingress. */}}
{{- define "headroom.networkPolicy" -}}
{{- $root := first . -}}
{{- $component := index . 1 -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headroom.metadata" (list $root $component (print "-" $component)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headroom.selector" (list $root $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{ last . | toJson }}
{{- end }}

{{/* A rule as JSON that lets some of the release's components reach a port. Takes the root, the port and the components. */}}
{{- define "headroom.fromComponents" -}}
{{- $peers := list -}}
{{- range last . -}}
{{- $labels := include "headroom.selector" (list (first $) .) | fromYaml -}}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) -}}
{{- end -}}
{{- dict "from" $peers "ports" (list (dict "port" (index . 1))) | toJson -}}
{{- end }}

{{- $values := .Values.networkPolicy }}
{{- if $values.enabled }}
{{- if .Values.exporter.enabled }}
{{- $fromScrapers := dict "from" $values.scrapers "ports" (list (dict "port" 19410)) }}
{{ include "headroom.networkPolicy" (list . "exporter" (list $fromScrapers)) }}
{{ include "headroom.networkPolicy" (list . "exporter-nvml" (list $fromScrapers)) }}
{{- end }}
{{- if .Values.aggregator.enabled }}
{{- $fromClients := dict "from" $values.clients "ports" (list (dict "port" 19411) (dict "port" 19412)) }}
{{- $fromExporters := include "headroom.fromComponents" (list . 19412 (list "exporter" "exporter-nvml")) | fromJson }}
{{- $fromScheduler := include "headroom.fromComponents" (list . 19411 (list "scheduler")) | fromJson }}
{{- $rules := list $fromClients $fromExporters $fromScheduler }}
{{- with $values.scrapers }}
{{- $rules = append $rules (dict "from" . "ports" (list (dict "port" 19411))) }}
{{- end }}
{{ include "headroom.networkPolicy" (list . "aggregator" $rules) }}
{{- end }}
{{- if include "headroom.hasPostgres" . }}
{{- $fromAggregator := include "headroom.fromComponents" (list . 5432 (list "aggregator")) | fromJson }}
{{ include "headroom.networkPolicy" (list . "postgres" (list $fromAggregator)) }}
{{- end }}
{{- if .Values.scheduler.enabled }}
{{ include "headroom.networkPolicy" (list . "scheduler" list) }}
{{- end }}
{{- end }}
