{{- if .Values.exporter.enabled }}
{{- $account := list . "exporter" "-exporter" }}
{{ include "headroom.serviceAccount" $account }}
{{- if include "headroom.asksKubelet" . }}
{{- $resources := ternary "nodes, nodes/configz, nodes/pods" "nodes/configz" .Values.exporter.kubelet.api.enabled }}
{{- $rule := printf `- {apiGroups: [""], resources: [%s], verbs: [get]}` $resources }}
---
{{ include "headroom.role" (list "ClusterRole" (include "headroom.metadata" $account) $rule) }}
{{- end }}
{{- if include "headroom.isOpenShift" . }}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata: {{ omit (include "headroom.metadata" $account | fromYaml) "namespace" | toJson }}
users: ["system:serviceaccount:{{ .Release.Namespace }}:{{ include "headroom.name" . }}-exporter"]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowedCapabilities: {{ ternary "[SYS_ADMIN]" "[]" (and .Values.exporter.nvml.enabled .Values.exporter.nvml.mig) }}
defaultAddCapabilities: []
requiredDropCapabilities: []
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, emptyDir, hostPath, projected, secret]
{{- end }}
{{- end }}
