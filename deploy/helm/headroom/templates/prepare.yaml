{{/*
This hook runs before each install and upgrade. It creates the keys, tokens, passwords and the volume that the release
lacks. No template has a random value, so every rendering of the chart is the same.
*/}}

{{/* What the hook must create, as YAML. The type Plan in cmd/headroom/internal/prepare describes the fields. */}}
{{- define "headroom.plan" -}}
{{- $name := include "headroom.name" . -}}
namespace: {{ quote .Release.Namespace }}
name: {{ $name }}
labels:
  {{- include "headroom.selector" (list . "credentials") | nindent 2 }}
allowHostMounts: {{ include "headroom.labelsNamespace" . | default "false" }}
{{- if .Values.aggregator.enabled }}
aggregator:
  makeCA: {{ include "headroom.makesCA" . | default "false" }}
  givenCA: {{ quote .Values.tls.ca }}
  {{- if not (or .Values.tls.existingSecret .Values.tls.certManager.enabled) }}
  certificateNames: {{ include "headroom.certificateNames" . }}
  {{- end }}
  makeTokens: {{ not .Values.auth.existingSecret }}
  {{- if include "headroom.hasExtender" . }}
  schedulerConfig: {{ include "headroom.clusterSchedulerConfig" . | quote }}
  makeSchedulerCertificate: {{ include "headroom.makesSchedulerCertificate" . | default "false" }}
  {{- end }}
{{- end }}
{{- if include "headroom.hasPostgres" . }}
postgres:
  urlSecret: {{ quote .Values.aggregator.database.secret }}
  urlKey: {{ quote .Values.aggregator.database.key }}
  size: {{ quote .Values.postgres.size }}
  storageClass: {{ quote .Values.postgres.storageClass }}
  {{- /* On OpenShift, Postgres runs as an arbitrary user who cannot write to a hostPath volume. */}}
  {{- if not (include "headroom.isOpenShift" .) }}
  hostPath: {{ printf "%s/%s/%s" .Values.postgres.hostPath .Release.Namespace $name | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "headroom.prepareRules" -}}
{{- $name := include "headroom.name" . -}}
{{- $names := list .Values.aggregator.database.secret -}}
{{- range list "ca" "tls" "tokens" "scheduler" "postgres" }}{{ $names = append $names (print $name "-" .) }}{{ end -}}
- {apiGroups: [""], resources: [secrets, configmaps, persistentvolumeclaims], verbs: [create]}
- {apiGroups: [""], resources: [secrets, configmaps, persistentvolumeclaims], resourceNames: {{ toJson $names }}, verbs: [get, patch]}
{{- if include "headroom.labelsNamespace" . }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Release.Namespace }}], verbs: [get, patch]}
{{- end }}
{{- end }}

{{- define "headroom.prepareVolumeRules" -}}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [create]}
- {apiGroups: [""], resources: [persistentvolumes], resourceNames: [{{ .Release.Namespace }}-{{ include "headroom.name" . }}-postgres], verbs: [patch]}
{{- end }}

{{/* Takes the root and the hook's weight. */}}
{{- define "headroom.hookMetadata" -}}
{{ include "headroom.metadata" (list (first .) "prepare" "-prepare") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if or .Values.aggregator.enabled (include "headroom.labelsNamespace" .) }}
{{- $account := include "headroom.hookMetadata" (list . 0) }}
{{- $hasPostgres := include "headroom.hasPostgres" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $account | nindent 2 }}
automountServiceAccountToken: false
---
{{ include "headroom.role" (list "Role" $account (include "headroom.prepareRules" .)) }}
{{- if and $hasPostgres (not .Values.postgres.storageClass) }}
---
{{ include "headroom.role" (list "ClusterRole" $account (include "headroom.prepareVolumeRules" .)) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headroom.hookMetadata" (list . 1) | nindent 2 }}
spec:
  backoffLimit: 3
  # A Job cannot be changed, so one that kubectl apply has created must be gone before the next upgrade.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "headroom.labels" (list . "prepare" (dict "sidecar.istio.io/inject" "false")) | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "headroom.name" . }}-prepare
      {{- include "headroom.pod" (list . .Values.aggregator) | nindent 6 }}
      {{- include "headroom.nonRoot" (list . .Values.aggregator.runAs) | nindent 6 }}
      containers:
        - name: prepare
          {{- include "headroom.image" (list . "") | nindent 10 }}
          {{- include "headroom.container" (dict "requests" (dict "cpu" "10m" "memory" "64Mi")) | nindent 10 }}
          command: [/usr/local/bin/headroom, prepare-cluster]
          env:
            - name: HEADROOM_PLAN
              value: {{ include "headroom.plan" . | quote }}
            - name: HEADROOM_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          volumeMounts:
            - {name: kubernetes, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {{ include "headroom.kubernetesVolume" . | indent 10 | trim }}
{{- end }}
