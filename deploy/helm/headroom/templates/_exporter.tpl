{{- define "headroom.kubeletRoot" -}}
{{- $usual := ternary "/var/lib/k0s/kubelet" "/var/lib/kubelet" (contains "+k0s" .Capabilities.KubeVersion.Version) -}}
{{- .Values.exporter.kubelet.root | default $usual -}}
{{- end }}

{{/* The exporter's values as YAML, with the affinity and the runtime class of one DaemonSet. Takes root and nvml. */}}
{{- define "headroom.exporterPlacement" -}}
{{- $values := deepCopy .root.Values.exporter -}}
{{- if $values.nvml.enabled -}}
{{- $hasGPUs := dict "key" $values.nvml.nodeLabel "operator" (ternary "In" "NotIn" .nvml) "values" (list "true") -}}
{{- $terms := dig "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" (list dict) $values.affinity -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $hasGPUs) -}}
{{- end -}}
{{- $required := dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{- $_ := mergeOverwrite $values.affinity (dict "nodeAffinity" $required) -}}
{{- end -}}
{{- if .nvml -}}
{{- /* A pod with a runtime class that does not exist is refused. Under helm template, every lookup finds nothing. */ -}}
{{- $class := $values.nvml.runtimeClassName -}}
{{- $canLookUp := lookup "v1" "Namespace" "" "kube-system" -}}
{{- if and $class (or (not $canLookUp) (lookup "node.k8s.io/v1" "RuntimeClass" "" $class)) -}}
{{- $_ := set $values "runtimeClassName" $class -}}
{{- end -}}
{{- end -}}
{{- toYaml $values -}}
{{- end }}

{{/* One DaemonSet. Takes root and nvml. */}}
{{- define "headroom.exporter" -}}
{{- $nvml := .nvml }}
{{- $placement := include "headroom.exporterPlacement" . | fromYaml }}
{{- with .root }}
{{- $component := ternary "exporter-nvml" "exporter" $nvml }}
{{- $name := include "headroom.name" . }}
{{- $values := .Values.exporter }}
{{- $kubelet := $values.kubelet }}
{{- $kubeletRoot := include "headroom.kubeletRoot" . }}
{{- $asksKubelet := include "headroom.asksKubelet" . }}
{{- $pushes := .Values.aggregator.enabled }}
{{- /* The cgroups are named apart from /sys, for runtimes that leave a read-only mount's submounts writable. */}}
{{- $folders := list "/sys" "/sys/fs/cgroup" "/proc" "/var/log/containers" $kubelet.podLogsDir }}
{{- if ne $kubeletRoot "/var/lib/kubelet" }}
{{- /* The Device Manager ignores the kubelet's --root-dir. */}}
{{- $folders = append $folders "/var/lib/kubelet/device-plugins" }}
{{- end }}
{{- $hostPaths := without (concat $folders $values.hostPaths | uniq) $kubeletRoot }}
{{- /* Runtimes mount shorter paths first, and the mounts on these links must come after that of the kubelet's root. */}}
{{- $links := print "/hidden" $kubeletRoot -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "headroom.metadata" (list . $component (ternary "-nvml" "-exporter" $nvml)) | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" (list . $component $values.podLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-exporter
      {{- include "headroom.pod" (list . $placement) | nindent 6 }}
      securityContext:
        # The kubelet's socket and files are open only to their owner, who needs no capability for them.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $values.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      initContainers:
        - name: link-hidden
          {{- include "headroom.image" (list . $values.imageTag) | nindent 10 }}
          {{- include "headroom.container" $values.resources | nindent 10 }}
          command: [/usr/local/bin/headroom-exporter, link-hidden]
          args:
            - {{ print "--targets=/host" $kubeletRoot | quote }}
            - {{ print "--links=" $links | quote }}
            - --folders={{ join "," $kubelet.hidden }}
            - --files={{ join "," $kubelet.hiddenFiles }}
            - --empty-file=/hidden/empty
          volumeMounts:
            - {name: kubelet, mountPath: {{ print "/host" $kubeletRoot | quote }}, readOnly: true}
            - {name: hidden, mountPath: /hidden}
      containers:
        - name: exporter
          {{- include "headroom.image" (list . $values.imageTag) | nindent 10 }}
          {{- $container := include "headroom.container" $values.resources | fromYaml }}
          {{- if and $nvml $values.nvml.mig }}
          {{- /* NVIDIA's runtime gives the right to read MIG only to a container with this capability. */}}
          {{- $_ := set $container.securityContext.capabilities "add" (list "SYS_ADMIN") }}
          {{- end }}
          {{- toYaml $container | nindent 10 }}
          command: [/usr/local/bin/headroom-{{ $component }}]
          args:
            - --root=/host
            - {{ print "--kubelet-dir=" $kubeletRoot | quote }}
            - --node-name=$(NODE_NAME)
            - --web.listen-address=:19410
            {{- with $values.dcgmURL }}
            - {{ print "--dcgm-url=" . | quote }}
            {{- end }}
            {{- if $values.webConfigSecret }}
            - --web.config.file=/etc/headroom/web/web.yaml
            {{- end }}
            {{- if $asksKubelet }}
            - {{ print "--kubelet-url=" $kubelet.api.url | quote }}
            - --kube-token-file=/etc/headroom/kubernetes/token
            - --kube-ca-file=/etc/headroom/kubernetes/ca.crt
            {{- end }}
            {{- if $kubelet.api.enabled }}
            - --kubelet-insecure-tls={{ $kubelet.api.insecureTLS }}
            - --kube-api-url=https://kubernetes.default.svc
            {{- else if $asksKubelet }}
            # Most kubelets sign their own certificates. The address is the node's own, and the token can read only /configz.
            - --kubelet-insecure-tls
            - --kubelet-configz-only
            {{- end }}
            {{- if $pushes }}
            - --aggregator={{ include "headroom.host" . }}:19412
            {{- if include "headroom.hasPrivateAuthority" . }}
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
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- if $nvml }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- if $values.nvml.mig }}
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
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
            - {name: kubelet, mountPath: {{ print "/host" $kubeletRoot | quote }}, readOnly: true, mountPropagation: HostToContainer}
            # Each of these paths is a link into the kubelet's root, if that has something of this name.
            - {name: hidden, mountPath: /hidden, readOnly: true}
            {{- range $kubelet.hidden }}
            - {name: nothing, mountPath: {{ print $links "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- range $kubelet.hiddenFiles }}
            - {name: hidden, subPath: empty, mountPath: {{ print $links "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- if $values.webConfigSecret }}
            - {name: web, mountPath: /etc/headroom/web, readOnly: true}
            {{- end }}
            {{- if $asksKubelet }}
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
          hostPath: {path: {{ quote $kubeletRoot }}, type: Directory}
        - name: hidden
          emptyDir: {}
        - name: nothing
          emptyDir: {}
        {{- with $values.webConfigSecret }}
        - name: web
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if $asksKubelet }}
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
{{- end }}
