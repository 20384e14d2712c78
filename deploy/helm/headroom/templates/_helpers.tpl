{{/* Short enough that every suffix fits in 63 characters. */}}
{{- define "headroom.name" -}}
{{- ternary .Release.Name (print .Release.Name "-headroom") (contains "headroom" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "headroom.host" -}}
{{ include "headroom.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "headroom.selector" -}}
app.kubernetes.io/name: headroom
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a component and more labels. */}}
{{- define "headroom.labels" -}}
{{- $root := first . -}}
{{- $ours := include "headroom.selector" (initial .) | fromYaml -}}
{{- $release := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- merge $ours $release (last .) | toYaml -}}
{{- end }}

{{/* Takes the root, a component and a suffix for the name. */}}
{{- define "headroom.metadata" -}}
name: {{ include "headroom.name" (first .) }}{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "headroom.labels" (append (initial .) dict) | nindent 2 }}
{{- end }}

{{/* What both pods' specs have. Takes the root and the component's values. */}}
{{- define "headroom.pod" -}}
automountServiceAccountToken: false
# A Service's variables, such as HEADROOM_PORT, could be taken for flags.
enableServiceLinks: false
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What both containers have. Takes the root and the component's values. */}}
{{- define "headroom.container" -}}
{{- $root := first . -}}
image: {{ printf "%s:%s" $root.Values.image.repository (coalesce (last .).imageTag $root.Values.image.tag $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml (last .).resources | nindent 2 }}
securityContext:
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Mounted by hand, so that an exporter which does not call Kubernetes has no token for it. */}}
{{- define "headroom.kubernetesVolume" -}}
name: kubernetes
projected:
  sources:
    - serviceAccountToken: {path: token, expirationSeconds: 3600}
    - configMap: {name: kube-root-ca.crt}
{{- end }}

{{/* Takes the root, a component, a suffix for the name, and the rules. */}}
{{- define "headroom.clusterRole" -}}
{{- $metadata := include "headroom.metadata" (initial .) | fromYaml -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ omit $metadata "namespace" | toJson }}
rules:
  {{- last . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ omit $metadata "namespace" | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $metadata.namespace }}, name: {{ $metadata.name }}}
{{- end }}
