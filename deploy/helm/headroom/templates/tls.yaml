{{- if .Values.aggregator.enabled }}
# Not a key of the certificate's Secret: every node may read all of a Secret that its exporter mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "-ca") | nindent 2 }}
data:
  ca.crt: {{ include "headroom.ca" . | quote }}
  {{- with .Values.tls.clientCA }}
  client-ca.crt: {{ quote . }}
  {{- end }}
  {{- if include "headroom.makesSchedulerCertificate" . }}
  {{- include "headroom.loadSchedulerCertificate" . }}
  scheduler.crt: {{ quote .schedulerCertificate.Cert }}
  {{- end }}
{{- if not .Values.tls.existingSecret }}
{{- $name := include "headroom.name" . }}
{{- $host := include "headroom.host" . }}
{{- $names := concat (list $host (trimSuffix ".svc" $host) $name "localhost") .Values.tls.extraNames }}
{{- $issuedFor := print $names .authority.Cert | sha256sum }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (print $name "-tls") }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "-ca") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc .authority.Cert }}
  tls.key: {{ b64enc .authority.Key }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "-tls") | nindent 2 }}
  annotations:
    headroom.dev/issued-for: {{ quote $issuedFor }}
type: kubernetes.io/tls
data:
  {{- if eq $issuedFor (dig "metadata" "annotations" "headroom.dev/issued-for" "" $kept) }}
  {{- toYaml $kept.data | nindent 2 }}
  {{- else }}
  {{- /* 127.0.0.1 is for kubectl port-forward. */}}
  {{- $issued := genSignedCert $name (list "127.0.0.1") $names 3650 .authority }}
  tls.crt: {{ b64enc $issued.Cert }}
  tls.key: {{ b64enc $issued.Key }}
  {{- end }}
{{- end }}
{{- end }}
