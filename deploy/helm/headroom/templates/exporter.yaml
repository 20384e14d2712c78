{{- if .Values.exporter.enabled }}
{{- $name := include "headroom.name" . }}
{{- $values := .Values.exporter }}
{{- $kubelet := $values.kubelet }}
{{- $pushes := .Values.aggregator.enabled }}
{{- /* The cgroups are named apart from /sys, for runtimes that leave a read-only mount's submounts writable. */}}
{{- $folders := list "/sys" "/sys/fs/cgroup" "/proc" "/var/log/containers" $kubelet.podLogsDir }}
{{- $hostPaths := without (concat $folders $values.hostPaths | uniq) $kubelet.root }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "headroom.metadata" (list . "exporter" "-exporter") | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . "exporter") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" (list . "exporter" $values.podLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-exporter
      {{- include "headroom.pod" (list . $values) | nindent 6 }}
      securityContext:
        # The kubelet's socket and files are open only to their owner, who needs no capability for them.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $values.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      containers:
        - name: exporter
          {{- include "headroom.container" (list . $values) | nindent 10 }}
          command: [/usr/local/bin/headroom-exporter]
          args:
            - --root=/host
            - {{ print "--kubelet-dir=" $kubelet.root | quote }}
            - --node-name=$(NODE_NAME)
            - --web.listen-address=:19410
            {{- if $values.webConfigSecret }}
            - --web.config.file=/etc/headroom/web/web.yaml
            {{- end }}
            {{- if $kubelet.api.enabled }}
            - {{ print "--kubelet-url=" $kubelet.api.url | quote }}
            - --kubelet-insecure-tls={{ $kubelet.api.insecureTLS }}
            - --kube-api-url=https://kubernetes.default.svc
            - --kube-token-file=/etc/headroom/kubernetes/token
            - --kube-ca-file=/etc/headroom/kubernetes/ca.crt
            {{- end }}
            {{- if $pushes }}
            - --aggregator={{ include "headroom.host" . }}:19412
            {{- if include "headroom.ca" . }}
            - --aggregator-ca-file=/etc/headroom/aggregator/ca.crt
            {{- else }}
            - --aggregator-tls
            {{- end }}
            - --aggregator-token-file=/etc/headroom/aggregator/token
            - --state-dir=/var/lib/headroom-exporter
            - --spool-size={{ $values.spoolSize }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- if $kubelet.api.enabled }}
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 19410}
          {{- $probe := dict "httpGet" (dict "path" "/healthz" "port" "metrics") }}
          {{- if $values.webConfigSecret }}
          {{- /* Basic auth covers /healthz too. */}}
          {{- $probe = dict "tcpSocket" (dict "port" "metrics") }}
          {{- end }}
          readinessProbe: {{ merge (dict "timeoutSeconds" 5) $probe | toJson }}
          livenessProbe: {{ merge (dict "timeoutSeconds" 5 "periodSeconds" 30) $probe | toJson }}
          volumeMounts:
            {{- range $i, $path := $hostPaths }}
            - {name: host-{{ $i }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
            # The folder, since the kubelet replaces its socket and state files. Without
            # propagation this would keep the volumes of deleted pods mounted.
            - {name: kubelet, mountPath: {{ print "/host" $kubelet.root | quote }}, readOnly: true, mountPropagation: HostToContainer}
            {{- range $kubelet.hidden }}
            - {name: nothing, mountPath: {{ print "/host" $kubelet.root "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- if $values.webConfigSecret }}
            - {name: web, mountPath: /etc/headroom/web, readOnly: true}
            {{- end }}
            {{- if $kubelet.api.enabled }}
            - {name: kubernetes, mountPath: /etc/headroom/kubernetes, readOnly: true}
            {{- end }}
            {{- if $pushes }}
            - {name: aggregator, mountPath: /etc/headroom/aggregator, readOnly: true}
            - {name: state, mountPath: /var/lib/headroom-exporter}
            {{- end }}
      volumes:
        {{- range $i, $path := $hostPaths }}
        - name: host-{{ $i }}
          hostPath: {path: {{ quote $path }}{{ if has $path $folders }}, type: Directory{{ end }}}
        {{- end }}
        - name: kubelet
          hostPath: {path: {{ quote $kubelet.root }}, type: Directory}
        - name: nothing
          emptyDir: {}
        {{- with $values.webConfigSecret }}
        - name: web
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if $kubelet.api.enabled }}
        - {{ include "headroom.kubernetesVolume" . | indent 10 | trim }}
        {{- end }}
        {{- if $pushes }}
        - name: aggregator
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: headroom, expirationSeconds: 3600}
              - configMap: {name: {{ $name }}-ca}
        - name: state
          hostPath: {path: {{ quote $values.stateDir }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
