{{- define "headroom.exporterRules" -}}
- {apiGroups: [""], resources: [nodes, nodes/configz, nodes/pods], verbs: [get]}
{{- end }}

{{- if .Values.exporter.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headroom.metadata" (list . "exporter" "-exporter") | nindent 2 }}
automountServiceAccountToken: false
{{- if .Values.exporter.kubelet.api.enabled }}
---
{{ include "headroom.clusterRole" (list . "exporter" "-exporter" (include "headroom.exporterRules" .)) }}
{{- end }}
{{- end }}
