{{/* Takes the root, a component, the job's name, and fields and relabelings for the endpoint. */}}
{{- define "headroom.podMonitor" -}}
{{- $monitors := .root.Values.monitors -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "headroom.name" .root }}-{{ .component }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- include "headroom.labels" (list .root .component $monitors.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- omit (include "headroom.selector" (list .root .component) | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: {{ ternary "[exporter, exporter-nvml]" "[aggregator]" (eq .component "exporter") }}
  podMetricsEndpoints:
    - {{ merge .endpoint (dict "interval" $monitors.interval) | toYaml | indent 6 | trim }}
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ .job }}}
        {{- if eq .component "exporter" }}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # A new pod's address would start every series anew.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        {{- end }}
        {{- with $monitors.cluster }}
        - {action: replace, targetLabel: cluster, replacement: {{ replace "$" "$$" . | quote }}}
        {{- end }}
        # Or a series without an owner would get the scraped pod for one.
        - {action: labeldrop, regex: pod|namespace|container}
{{- end }}

{{- if and .Values.monitors.enabled .Values.exporter.enabled }}
{{- $endpoint := merge (dict "port" "metrics") .Values.monitors.exporterEndpoint }}
---
{{ include "headroom.podMonitor" (dict "root" . "component" "exporter" "job" "headroom-exporter" "endpoint" $endpoint) }}
{{- end }}

{{- define "headroom.aggregatorEndpoint" -}}
port: https
scheme: https
authorization:
  credentials: {name: {{ include "headroom.tokenSecret" . }}, key: reader}
tlsConfig:
  serverName: {{ include "headroom.host" . }}
  {{- if include "headroom.hasPrivateCA" . }}
  ca:
    configMap: {name: {{ include "headroom.name" . }}-ca, key: ca.crt}
  {{- end }}
{{- end }}

{{- if and .Values.monitors.enabled .Values.aggregator.enabled }}
{{- $endpoint := include "headroom.aggregatorEndpoint" . | fromYaml }}
---
{{ include "headroom.podMonitor" (dict "root" . "component" "aggregator" "job" "headroom" "endpoint" $endpoint) }}
{{- end }}
