{{/* Short enough that every suffix fits in 63 characters. */}}
{{- define "headroom.name" -}}
{{- ternary .Release.Name (print .Release.Name "-headroom") (contains "headroom" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "headroom.host" -}}
{{ include "headroom.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The DNS names of the aggregator's certificate, as JSON. */}}
{{- define "headroom.certificateNames" -}}
{{- $host := include "headroom.host" . -}}
{{- concat (list $host (trimSuffix ".svc" $host) (include "headroom.name" .) "localhost") .Values.tls.extraNames | toJson -}}
{{- end }}

{{- define "headroom.tlsSecret" -}}
{{- $suffix := ternary "-issued" "-tls" .Values.tls.certManager.enabled -}}
{{- .Values.tls.existingSecret | default (print (include "headroom.name" .) $suffix) | quote -}}
{{- end }}

{{- define "headroom.tokenSecret" -}}
{{- .Values.auth.existingSecret | default (print (include "headroom.name" .) "-tokens") | quote -}}
{{- end }}

{{/* The folder in which the cluster's own kube-scheduler finds its certificate and key. */}}
{{- define "headroom.schedulerCertificateDir" -}}
{{- .Values.extender.scheduler.clientCertificateDir | default "/etc/kubernetes/headroom" -}}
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
{{- merge $ours $release (last . | default dict) | toYaml -}}
{{- end }}

{{/* Takes the root, a component and a suffix for the name. */}}
{{- define "headroom.metadata" -}}
name: {{ include "headroom.name" (first .) }}{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "headroom.labels" (append (initial .) dict) | nindent 2 }}
{{- end }}

{{/* What every pod's spec has. Takes the root and the component's values. */}}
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

{{/* Takes the root and a component. */}}
{{- define "headroom.spreadOverNodes" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "headroom.selector" . | nindent 8 }}
{{- end }}

{{/* The security context of a pod that is not root. Takes the root and the ids. OpenShift assigns ids of its own. */}}
{{- define "headroom.nonRoot" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if not (include "headroom.isOpenShift" (first .)) }}
  {{- range $field, $id := last . }}
  {{ $field }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* The fields for Headroom's image. Takes the root, and a tag to use in place of the release's tag and digest. */}}
{{- define "headroom.image" -}}
{{- $image := (first .).Values.image -}}
{{- $version := $image.tag | default (first .).Chart.AppVersion -}}
{{- with $image.digest }}{{ $version = print $version "@" . }}{{ end -}}
image: {{ printf "%s:%s" $image.repository (last . | default $version) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* What every container has. Takes its resources. */}}
{{- define "headroom.container" -}}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml . | nindent 2 }}
securityContext:
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the root, a component and a suffix for the name. */}}
{{- define "headroom.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headroom.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- end }}

{{/* Mounted by hand, so that an exporter which does not call Kubernetes has no token for it. */}}
{{- define "headroom.kubernetesVolume" -}}
name: kubernetes
projected:
  sources:
    - serviceAccountToken: {path: token, expirationSeconds: 3600}
    - configMap: {name: kube-root-ca.crt}
{{- end }}

{{/*
A role, and its binding to the service account of the same name.
Takes the kind (Role or ClusterRole), the account's metadata as YAML, and the rules.
*/}}
{{- define "headroom.role" -}}
{{- $kind := first . -}}
{{- $account := index . 1 | fromYaml -}}
{{- $metadata := ternary $account (omit $account "namespace") (eq $kind "Role") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- last . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $account.name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $account.namespace }}, name: {{ $account.name }}}
{{- end }}
