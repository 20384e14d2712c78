{{- if .Values.aggregator.enabled }}
{{- $name := include "headroom.name" . }}
{{- $values := .Values.aggregator }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . "aggregator") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" (list . "aggregator" $values.podLabels) | nindent 8 }}
      annotations:
        {{- /* Shapes are read only at the start. */}}
        {{- merge (dict "headroom.dev/shapes" (toJson $values.shapes | sha256sum)) ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "headroom.pod" (list . $values) | nindent 6 }}
      {{- include "headroom.nonRoot" (list . $values.runAs) | nindent 6 }}
      {{- include "headroom.spreadOverNodes" (list . "aggregator") | nindent 6 }}
      containers:
        - name: aggregator
          {{- include "headroom.image" (list . "") | nindent 10 }}
          {{- include "headroom.container" $values.resources | nindent 10 }}
          command: [/usr/local/bin/headroom, serve]
          args:
            - --http-address=:19411
            - --grpc-address=:19412
            - --database-wait=5m
            - --tls-cert-file=/etc/headroom/tls/tls.crt
            - --tls-key-file=/etc/headroom/tls/tls.key
            {{- if .Values.tls.clientCA }}
            - --tls-client-ca-file=/etc/headroom/client-ca/ca.crt
            {{- end }}
            {{- if include "headroom.makesSchedulerCertificate" . }}
            - --tls-scheduler-cert-file=/etc/headroom/ca/scheduler.crt
            {{- end }}
            - --token-file=/etc/headroom/tokens/tokens.yaml
            {{- if .Values.exporter.enabled }}
            - --service-account=node={{ .Release.Namespace }}/{{ $name }}-exporter
            {{- end }}
            {{- range list "admin" "scheduler" "reader" }}
            - --service-account={{ . }}={{ $.Release.Namespace }}/{{ $name }}-as-{{ . }}
            {{- end }}
            {{- range $role, $accounts := .Values.auth.serviceAccounts }}
            {{- range $accounts }}
            - --service-account={{ $role }}={{ . }}
            {{- end }}
            {{- end }}
            - --config-dir=/etc/headroom/config
            {{- range $file, $_ := $values.shapes }}
            - --shape=/etc/headroom/shapes/{{ $file }}
            {{- end }}
            {{- if $values.publishNodeResourceTopology }}
            - --publish-node-resource-topology
            {{- end }}
            {{- if include "headroom.hasExtender" . }}
            - --extender-wake={{ .Release.Namespace }}/{{ $name }}-wake
            - --extender-bind={{ include "headroom.binds" . | default "false" }}
            - --extender-no-exporter={{ .Values.extender.noExporter }}
            - --extender-strategy={{ .Values.extender.strategy }}
            {{- end }}
            {{- if .Values.extender.enabled }}
            {{- with .Values.extender }}
            - --extender-mode={{ .mode }}
            - --extender-may-fail={{ .mayFail }}
            {{- with .namespaces }}
            - --extender-namespaces={{ join "," . }}
            {{- end }}
            {{- with .nodes }}
            - {{ print "--extender-nodes=" . | quote }}
            {{- end }}
            {{- end }}
            {{- else if .Values.scheduler.enabled }}
            - --extender-mode=enforce
            - --extender-may-fail={{ .Values.scheduler.mayFail }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: HEADROOM_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $values.database.secret }}, key: {{ quote $values.database.key }}}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: 19411}
            - {name: grpc, containerPort: 19412}
          # Up to ten minutes for migrations and the first reading of the cluster.
          startupProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: kubernetes, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- range list "tls" "ca" "client-ca" "tokens" "database" "config" "shapes" }}
            - {name: {{ . }}, mountPath: /etc/headroom/{{ . }}, readOnly: true}
            {{- end }}
            # For a long List in a manifest, which is spooled.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {{ include "headroom.kubernetesVolume" . | indent 10 | trim }}
        - name: tls
          secret: {secretName: {{ include "headroom.tlsSecret" . }}, defaultMode: 0440}
        - name: tokens
          secret: {secretName: {{ include "headroom.tokenSecret" . }}, defaultMode: 0440}
        - name: database
          secret: {secretName: {{ quote $values.database.secret }}, defaultMode: 0440}
        {{- range list "ca" "client-ca" "config" "shapes" }}
        - name: {{ . }}
          configMap: {name: {{ $name }}-{{ . }}}
        {{- end }}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
{{- range $folder, $files := dict "config" $values.config "shapes" $values.shapes "client-ca" (dict "ca.crt" .Values.tls.clientCA) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list $ "aggregator" (print "-" $folder)) | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
  {{- with $values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  selector:
    {{- include "headroom.selector" (list . "aggregator") | nindent 4 }}
  ports:
    - {name: https, port: 19411, targetPort: https}
    # A mesh must not take it for plain gRPC.
    - {name: grpc, port: 19412, targetPort: grpc, appProtocol: tls}
{{- if $values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headroom.metadata" (list . "aggregator" "") | nindent 2 }}
spec:
  maxUnavailable: {{ $values.disruptionBudget.maxUnavailable }}
  # Or replicas that cannot start would block every drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . "aggregator") | nindent 6 }}
{{- end }}
{{- end }}
