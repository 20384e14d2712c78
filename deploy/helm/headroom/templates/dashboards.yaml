{{- $values := .Values.dashboards }}
{{- if $values.enabled }}
{{- range $path, $_ := .Files.Glob (ternary "files/{dashboards,plugin-dashboards}/*.json" "files/dashboards/*.json" $values.plugin) }}
{{- /* The sidecar puts every chart's files in one folder, so their names must differ. */}}
{{- $name := printf "%s-dashboard-%s" (include "headroom.name" $) (base $path | trimSuffix ".json" | trimPrefix "headroom-") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $values.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "headroom.labels" (list $ "dashboards" $values.labels) | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ $name }}.json: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
