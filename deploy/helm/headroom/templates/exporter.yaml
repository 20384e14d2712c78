{{- /* One DaemonSet runs the NVML build on the nodes with NVIDIA's GPUs, and another runs the plain build on the rest. */ -}}
{{- if .Values.exporter.enabled }}
{{ include "headroom.exporter" (dict "root" . "nvml" false) }}
{{- if .Values.exporter.nvml.enabled }}
---
{{ include "headroom.exporter" (dict "root" . "nvml" true) }}
{{- end }}
{{- end }}
