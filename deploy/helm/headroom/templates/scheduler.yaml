{{- define "headroom.secondSchedulerConfig" -}}
{{- $settings := dict "root" . "address" "" "ignorable" false -}}
{{- $_ := set $settings "ca" "caFile: /etc/headroom/ca/ca.crt" -}}
{{- $_ := set $settings "certificateDir" "/etc/headroom/client" -}}
{{ include "headroom.extenderConfig" $settings }}
profiles:
  - schedulerName: headroom
leaderElection:
  leaderElect: true
  resourceNamespace: {{ quote .Release.Namespace }}
  resourceName: {{ include "headroom.name" . }}-scheduler
{{ end }}

{{- if .Values.scheduler.enabled }}
{{- $name := include "headroom.name" . }}
{{- $values := .Values.scheduler }}
{{- $config := include "headroom.secondSchedulerConfig" . }}
{{- $version := semver .Capabilities.KubeVersion.Version }}
{{- $clusterVersion := printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list . "scheduler" "-scheduler") | nindent 2 }}
data:
  config.yaml: {{ quote $config }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headroom.metadata" (list . "scheduler" "-scheduler") | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . "scheduler") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" (list . "scheduler" dict) | nindent 8 }}
      annotations:
        {{- /* The scheduler reads its configuration only at the start. */}}
        headroom.dev/config: {{ sha256sum $config | quote }}
    spec:
      serviceAccountName: {{ $name }}-scheduler
      {{- include "headroom.pod" (list . .Values.aggregator) | nindent 6 }}
      {{- include "headroom.nonRoot" (list . .Values.aggregator.runAs) | nindent 6 }}
      {{- include "headroom.spreadOverNodes" (list . "scheduler") | nindent 6 }}
      containers:
        - name: kube-scheduler
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $clusterVersion) | quote }}
          {{- include "headroom.container" $values.resources | nindent 10 }}
          command: [/usr/local/bin/kube-scheduler]
          args:
            - --config=/etc/headroom/config/config.yaml
            # Only the probes call the scheduler, and they need no credentials.
            - --authentication-skip-lookup
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10259}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: kubernetes, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- range list "config" "ca" "client" }}
            - {name: {{ . }}, mountPath: /etc/headroom/{{ . }}, readOnly: true}
            {{- end }}
      volumes:
        - {{ include "headroom.kubernetesVolume" . | indent 10 | trim }}
        - name: config
          configMap: {name: {{ $name }}-scheduler}
        - name: ca
          configMap: {name: {{ $name }}-ca}
        - name: client
          secret: {secretName: {{ $name }}-scheduler, defaultMode: 0440}
{{- end }}
