{{- /* The kubectl plugin signs in with a token of one of these accounts. Whoever is bound to a role here has that role in Headroom. */ -}}
{{- if .Values.aggregator.enabled }}
{{- $name := include "headroom.name" . }}
{{- range list "admin" "scheduler" "reader" }}
{{- $account := list $ "plugin" (print "-as-" .) }}
---
{{ include "headroom.serviceAccount" $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "headroom.metadata" $account | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:{{ $name }}:https"], verbs: [get, create, update, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [{{ $name }}-as-{{ . }}], verbs: [create]}
{{- end }}
{{- end }}
