{{- define "headroom.schedulerConfig" -}}
{{- $scheduler := .Values.extender.scheduler -}}
{{- $host := include "headroom.host" . -}}
{{- $certificateDir := include "headroom.schedulerCertificateDir" . -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: {{ quote $scheduler.kubeconfig }}
# The scheduler otherwise offers only some nodes, and Headroom may refuse just those.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: {{ printf "https://%s/v1/extender" ($scheduler.address | default (print $host ":19411")) | quote }}
    # enableHTTPS is left out: with it and no authority, the scheduler would trust any certificate.
    tlsConfig:
      serverName: {{ $host }}
      {{- with include "headroom.ca" . }}
      caData: {{ b64enc . }}
      {{- end }}
      # The key has a file of its own, because the scheduler logs this configuration at --v=2.
      certFile: {{ print $certificateDir "/tls.crt" | quote }}
      keyFile: {{ print $certificateDir "/tls.key" | quote }}
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    {{- if .Values.extender.bind }}
    bindVerb: bind
    {{- end }}
    weight: 5
    nodeCacheCapable: true
    ignorable: {{ $scheduler.ignorable }}
    httpTimeout: 2s
{{ end }}

{{- if .Values.extender.enabled }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list . "extender" "-scheduler") | nindent 2 }}
data:
  config.yaml: {{ include "headroom.schedulerConfig" . | b64enc }}
  {{- if include "headroom.makesSchedulerCertificate" . }}
  {{- include "headroom.loadSchedulerCertificate" . }}
  tls.crt: {{ b64enc .schedulerCertificate.Cert }}
  tls.key: {{ b64enc .schedulerCertificate.Key }}
  {{- end }}
{{- end }}
