{{- define "headroom.schedulerConfig" -}}
{{- $scheduler := .Values.extender.scheduler -}}
{{- $host := include "headroom.host" . -}}
{{- $user := "" -}}
{{- if not (or $scheduler.clientCertificateDir .Values.auth.existingSecret) -}}
{{- /* The scheduler can send no bearer token, but sends a URL's password. */ -}}
{{- include "headroom.loadTokens" . -}}
{{- $user = printf "scheduler:%s@" (urlquery .tokens.scheduler) -}}
{{- end -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: {{ quote $scheduler.kubeconfig }}
# The scheduler otherwise offers only some nodes, and Headroom may refuse just those.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: {{ printf "https://%s%s/v1/extender" $user ($scheduler.address | default (print $host ":19411")) | quote }}
    # enableHTTPS is left out: with it and no authority, the scheduler would trust any certificate.
    tlsConfig:
      serverName: {{ $host }}
      {{- with include "headroom.ca" . }}
      caData: {{ b64enc . }}
      {{- end }}
      {{- with $scheduler.clientCertificateDir }}
      certFile: {{ print . "/tls.crt" | quote }}
      keyFile: {{ print . "/tls.key" | quote }}
      {{- end }}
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
{{- end }}
