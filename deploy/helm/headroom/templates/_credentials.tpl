{{/*
Each of these is taken from the cluster if it is there, and else made. It is kept on the root,
so that every template of one rendering sees the same.
*/}}

{{/* Sets .authority, with Cert and Key. */}}
{{- define "headroom.loadAuthority" -}}
{{- if not (hasKey . "authority") -}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print (include "headroom.name" .) "-ca")).data -}}
{{- if $kept -}}
{{- $_ := set . "authority" (buildCustomCert (get $kept "tls.crt") (get $kept "tls.key")) -}}
{{- else -}}
{{- $_ := set . "authority" (genCA "Headroom" 3650) -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Sets .tokens, by role. */}}
{{- define "headroom.loadTokens" -}}
{{- if not (hasKey . "tokens") -}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print (include "headroom.name" .) "-tokens")).data | default dict -}}
{{- $_ := set . "tokens" dict -}}
{{- range list "admin" "reader" "scheduler" -}}
{{- $_ := set $.tokens . (get $kept . | b64dec | default (randAlphaNum 40)) -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Sets .schedulerCertificate, with Cert and Key. The aggregator trusts this one certificate, so no authority signs it. */}}
{{- define "headroom.loadSchedulerCertificate" -}}
{{- if not (hasKey . "schedulerCertificate") -}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print (include "headroom.name" .) "-scheduler")).data | default dict -}}
{{- if hasKey $kept "tls.key" -}}
{{- $_ := set . "schedulerCertificate" (buildCustomCert (get $kept "tls.crt") (get $kept "tls.key")) -}}
{{- else -}}
{{- $_ := set . "schedulerCertificate" (genSelfSignedCert "scheduler" nil nil 3650) -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Is not empty if the chart makes the scheduler's certificate. */}}
{{- define "headroom.makesSchedulerCertificate" -}}
{{- if and .Values.extender.enabled (not .Values.auth.existingSecret) }}true{{ end -}}
{{- end }}

{{/* The folder in which kube-scheduler finds its certificate and key. */}}
{{- define "headroom.schedulerCertificateDir" -}}
{{- .Values.extender.scheduler.clientCertificateDir | default "/etc/kubernetes/headroom" -}}
{{- end }}

{{/* What the aggregator's clients trust, in PEM. It is empty for a public authority. */}}
{{- define "headroom.ca" -}}
{{- if .Values.tls.existingSecret -}}
{{- .Values.tls.ca -}}
{{- else -}}
{{- include "headroom.loadAuthority" . -}}
{{- .authority.Cert -}}
{{- end -}}
{{- end }}

{{- define "headroom.tokenSecret" -}}
{{- .Values.auth.existingSecret | default (print (include "headroom.name" .) "-tokens") | quote -}}
{{- end }}
