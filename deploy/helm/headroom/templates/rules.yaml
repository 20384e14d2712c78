{{- if .Values.rules.enabled }}
{{- range $path, $_ := .Files.Glob "files/rules/*.yaml" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headroom.name" $ }}-{{ base $path | trimSuffix ".yaml" }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "headroom.labels" (list $ "rules" $.Values.rules.labels) | nindent 4 }}
spec:
  {{- $.Files.Get $path | nindent 2 }}
{{- end }}
{{- end }}
