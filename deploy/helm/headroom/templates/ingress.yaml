{{- $values := .Values.ingress }}
{{- if $values.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
  annotations:
    {{- toYaml $values.annotations | nindent 4 }}
spec:
  {{- with $values.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Without a Secret, the controller uses its default certificate.
  tls:
    - hosts: [{{ quote $values.host }}]
      {{- with $values.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $values.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "headroom.name" . }}, port: {name: https}}
{{- end }}
