{{/* Each of these is "true" or empty. */}}

{{- define "headroom.isOpenShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end -}}
{{- end }}

{{/* The chart installs a Postgres, unless the operator has named or created a Secret with the URL of another database. */}}
{{- define "headroom.hasPostgres" -}}
{{- $database := .Values.aggregator.database -}}
{{- if and .Values.aggregator.enabled .Values.postgres.enabled (eq $database.secret "headroom-database") -}}
{{- $url := dig "data" $database.key "" (lookup "v1" "Secret" .Release.Namespace $database.secret) | b64dec -}}
{{- if or (not $url) (contains (print "@" (include "headroom.name" .) "-postgres." .Release.Namespace ".svc/") $url) }}true{{ end -}}
{{- end -}}
{{- end }}

{{/* Some scheduler calls the aggregator: the cluster's own, or the second one that the chart installs. */}}
{{- define "headroom.hasExtender" -}}
{{- if or .Values.extender.enabled .Values.scheduler.enabled }}true{{ end -}}
{{- end }}

{{- define "headroom.binds" -}}
{{- if ternary .Values.extender.bind .Values.scheduler.enabled .Values.extender.enabled }}true{{ end -}}
{{- end }}

{{- define "headroom.makesSchedulerCertificate" -}}
{{- if or .Values.scheduler.enabled (and .Values.extender.enabled (not .Values.auth.existingSecret)) }}true{{ end -}}
{{- end }}

{{- define "headroom.makesCA" -}}
{{- if not (or .Values.tls.existingSecret .Values.tls.certManager.issuerRef) }}true{{ end -}}
{{- end }}

{{/* The aggregator's clients trust a CA that is not a public one. */}}
{{- define "headroom.hasPrivateCA" -}}
{{- if or .Values.tls.ca (include "headroom.makesCA" .) }}true{{ end -}}
{{- end }}

{{/* Before Kubernetes 1.33, only the far wider right to nodes/proxy allows reading /configz. */}}
{{- define "headroom.asksKubelet" -}}
{{- $kubelet := .Values.exporter.kubelet -}}
{{- if or $kubelet.api.enabled (and $kubelet.configz (semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version)) }}true{{ end -}}
{{- end }}

{{/* Only a namespace that is Headroom's own by its name gets the label, since the label lifts Pod Security for all of its pods. */}}
{{- define "headroom.labelsNamespace" -}}
{{- if and .Values.exporter.enabled .Values.exporter.labelNamespace (contains "headroom" .Release.Namespace) }}true{{ end -}}
{{- end }}
