{{- if and .Values.aggregator.enabled .Values.tls.certManager.enabled }}
{{- $name := include "headroom.name" . }}
{{- if include "headroom.makesCA" . }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
spec:
  secretName: {{ include "headroom.tlsSecret" . }}
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
  dnsNames: {{ include "headroom.certificateNames" . }}
  usages: [digital signature, key encipherment, server auth]
{{- end }}
