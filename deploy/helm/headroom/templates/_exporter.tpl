{{- define "headroom.kubeletRoot" -}}
{{- $usual := ternary "/var/lib/k0s/kubelet" "/var/lib/kubelet" (contains "+k0s" .Capabilities.KubeVersion.Version) -}}
{{- .Values.exporter.kubelet.root | default $usual -}}
{{- end }}

{{/*
The requirement that selects the nodes of one DaemonSet, as JSON.
Takes a dict: root is the chart's context, and nvml is true for the DaemonSet of the NVML build.
*/}}
{{- define "headroom.exporterNodeRequirement" -}}
{{- $label := splitList "=" .root.Values.exporter.nvml.nodeLabel -}}
{{- if eq (len $label) 1 -}}
{{- dict "key" (first $label) "operator" (ternary "Exists" "DoesNotExist" .nvml) | toJson -}}
{{- else -}}
{{- dict "key" (first $label) "operator" (ternary "In" "NotIn" .nvml) "values" (rest $label) | toJson -}}
{{- end -}}
{{- end }}

{{/* The exporter's values as YAML, with the affinity and the runtime class of one DaemonSet. Takes the same dict. */}}
{{- define "headroom.exporterPlacement" -}}
{{- $values := deepCopy .root.Values.exporter -}}
{{- if $values.nvml.enabled -}}
{{- /* A node needs to match only one term of the operator's affinity, so every term gets the requirement. */ -}}
{{- $requirement := include "headroom.exporterNodeRequirement" . | fromJson -}}
{{- $affinity := $values.affinity | default dict -}}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict -}}
{{- $required := $nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution | default dict -}}
{{- $terms := $required.nodeSelectorTerms | default (list dict) -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $requirement) -}}
{{- end -}}
{{- $_ := set $nodeAffinity "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{- $_ := set $affinity "nodeAffinity" $nodeAffinity -}}
{{- $_ := set $values "affinity" $affinity -}}
{{- end -}}
{{- if .nvml -}}
{{- /* The API server refuses a pod whose RuntimeClass does not exist, so the class is set only if the cluster has it.
'helm template' cannot look anything up, and then the class is always set. */ -}}
{{- $class := $values.nvml.runtimeClassName -}}
{{- $canLookUp := lookup "v1" "Namespace" "" "kube-system" -}}
{{- if and $class (or (not $canLookUp) (lookup "node.k8s.io/v1" "RuntimeClass" "" $class)) -}}
{{- $_ := set $values "runtimeClassName" $class -}}
{{- end -}}
{{- end -}}
{{- toYaml $values -}}
{{- end }}

{{/* One of the two DaemonSets. Takes the same dict. */}}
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
{{- /* /sys/fs/cgroup has a mount of its own, because some runtimes leave the submounts of a read-only mount writable. */}}
{{- $folders := list "/sys" "/sys/fs/cgroup" "/proc" "/var/log/containers" $kubelet.podLogsDir }}
{{- if ne $kubeletRoot "/var/lib/kubelet" }}
{{- /* The Device Manager ignores the kubelet's --root-dir. */}}
{{- $folders = append $folders "/var/lib/kubelet/device-plugins" }}
{{- end }}
{{- $hostPaths := without (concat $folders $values.hostPaths | uniq) $kubeletRoot }}
{{- /* The masks must be mounted after the kubelet's root. Runtimes mount shorter paths first, so the links get longer paths. */}}
{{- $links := print "/masks" $kubeletRoot -}}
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
        # The kubelet's socket and files can be read only by user 0, who owns them and so needs no capability.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $values.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      initContainers:
        # This container links to each of the masked paths that exists on the node.
        - name: link-masked-paths
          {{- include "headroom.image" (list . $values.imageTag) | nindent 10 }}
          {{- include "headroom.container" $values.resources | nindent 10 }}
          command: [/usr/local/bin/headroom-exporter, link-masked-paths]
          args:
            - {{ print "--targets=/host" $kubeletRoot | quote }}
            - {{ print "--links=" $links | quote }}
            - --folders={{ join "," $kubelet.maskedFolders }}
            - --files={{ join "," $kubelet.maskedFiles }}
            - --empty-file=/masks/empty
          volumeMounts:
            - {name: kubelet, mountPath: {{ print "/host" $kubeletRoot | quote }}, readOnly: true}
            - {name: masks, mountPath: /masks}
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
            # Most kubelets have self-signed certificates, so TLS is not verified. The exporter calls only
            # its own node, with a token that can read only /configz.
            - --kubelet-insecure-tls
            - --kubelet-configz-only
            {{- end }}
            {{- if $pushes }}
            - --aggregator={{ include "headroom.host" . }}:19412
            {{- if include "headroom.hasPrivateCA" . }}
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
            # The whole root is mounted, because the kubelet replaces its socket and state files.
            # Without propagation, this mount would keep the volumes of deleted pods mounted.
            - {name: kubelet, mountPath: {{ print "/host" $kubeletRoot | quote }}, readOnly: true, mountPropagation: HostToContainer}
            # These mounts mask the secrets in the kubelet's root. Each targets a link that the init container has made.
            - {name: masks, mountPath: /masks, readOnly: true}
            {{- range $kubelet.maskedFolders }}
            - {name: empty, mountPath: {{ print $links "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- range $kubelet.maskedFiles }}
            - {name: masks, subPath: empty, mountPath: {{ print $links "/" . | quote }}, readOnly: true}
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
        - name: masks
          emptyDir: {}
        - name: empty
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
