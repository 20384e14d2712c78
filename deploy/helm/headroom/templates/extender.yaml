{{/* The part of kube-scheduler's configuration that is about Headroom. Takes root, address, ca, certificateDir and ignorable. */}}
{{- define "headroom.extenderConfig" -}}
{{- $host := include "headroom.host" .root -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# The scheduler otherwise offers only some nodes, and Headroom may refuse just those.
percentageOfNodesToScore: 100
# This bounds how long a refused pod waits once there is room for it.
podMaxBackoffSeconds: 5
extenders:
  - urlPrefix: {{ printf "https://%s/v1/extender" (.address | default (print $host ":19411")) | quote }}
    # enableHTTPS is left out: with it and no CA, the scheduler would trust any certificate.
    tlsConfig:
      serverName: {{ $host }}
      {{- if include "headroom.hasPrivateCA" .root }}
      {{ .ca }}
      {{- end }}
      # The key has a file of its own, because the scheduler logs this configuration at --v=2.
      certFile: {{ print .certificateDir "/tls.crt" | quote }}
      keyFile: {{ print .certificateDir "/tls.key" | quote }}
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    {{- if include "headroom.binds" .root }}
    bindVerb: bind
    {{- end }}
    weight: 5
    nodeCacheCapable: true
    ignorable: {{ .ignorable }}
    httpTimeout: 2s
{{- end }}

{{/* The configuration for the cluster's own scheduler. The hook puts it in a Secret, and fills in the CA. */}}
{{- define "headroom.clusterSchedulerConfig" -}}
{{- $values := .Values.extender.scheduler -}}
{{- $settings := dict "root" . "address" $values.address "ignorable" $values.ignorable -}}
{{- $_ := set $settings "ca" "caData: CA_IN_BASE64" -}}
{{- $_ := set $settings "certificateDir" (include "headroom.schedulerCertificateDir" .) -}}
{{ include "headroom.extenderConfig" $settings }}
clientConnection:
  kubeconfig: {{ quote $values.kubeconfig }}
{{ end }}

{{- if include "headroom.hasExtender" . }}
{{- $name := include "headroom.name" . }}
# The aggregator changes this object to make the schedulers try refused pods again. It describes no storage.
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata:
  {{- include "headroom.metadata" (list . "extender" "-wake") | nindent 2 }}
storageClassName: none.headroom.dev
---
{{- $rule := printf "- {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], resourceNames: [%s-wake], verbs: [patch]}" $name }}
{{ include "headroom.role" (list "Role" (include "headroom.metadata" (list . "aggregator" "")) $rule) }}
{{- end }}
