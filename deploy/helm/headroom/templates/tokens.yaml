{{- if and .Values.aggregator.enabled (not .Values.auth.existingSecret) }}
{{- include "headroom.loadTokens" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "-tokens") | nindent 2 }}
data:
  {{- $entries := list }}
  {{- range $role, $token := .tokens }}
  {{- $entries = append $entries (dict "name" $role "role" $role "token" $token) }}
  {{ $role }}: {{ b64enc $token | quote }}
  {{- end }}
  tokens.yaml: {{ dict "tokens" $entries | toYaml | b64enc }}
{{- end }}
