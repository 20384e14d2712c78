# docs/deploy.md has the steps. No image is published: build one from deploy/Containerfile.
image:
  repository: headroom
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

exporter:
  enabled: true
  # In place of the image's tag, such as that of the NVML build.
  imageTag: ""
  kubelet:
    # The kubelet's --root-dir.
    root: /var/lib/kubelet
    # Folders in the root that are covered up, since they hold pods' volumes and the node's key. Each must exist.
    hidden: [pods, plugins, pki]
    podLogsDir: /var/log/pods
    # Also ask the kubelet for its configuration and pods, and the API server for the Node.
    api:
      enabled: false
      # With IPv6: https://[$(HOST_IP)]:10250
      url: https://$(HOST_IP):10250
      # For a kubelet whose certificate the cluster's authority did not sign.
      insecureTLS: false
  # More of the host to read, such as the kubelet's configuration where that is outside its root.
  hostPaths: []
  # On the host, so that reports which wait for the aggregator outlive the pod.
  stateDir: /var/lib/headroom-exporter
  spoolSize: 64Mi
  # Where SELinux enforces: {type: spc_t}, or a type of your own.
  seLinuxOptions: {}
  # A Secret whose web.yaml sets up TLS and basic auth for metrics. Its other keys lie beside that file.
  webConfigSecret: ""
  extraArgs: []
  extraEnv: []
  # The CPU request must be less than one CPU, so that the kubelet never grants an exclusive one.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  podLabels: {}
  podAnnotations: {}

aggregator:
  # false leaves exporters, rules and dashboards, which need no database.
  enabled: true
  replicas: 2
  database:
    # A Secret of yours with a Postgres URL. Its keys are also files in /etc/headroom/database, for sslrootcert.
    secret: headroom-database
    key: url
  # Classes, pools and topologies to keep applied: the text of each file, by its name.
  config: {}
  # Pod shapes to export fits for: the text of each file, by its name.
  shapes: {}
  publishNodeResourceTopology: false
  service:
    type: ClusterIP
    annotations: {}
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  # Set each to null where the cluster assigns them, as OpenShift does.
  runAs: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

tls:
  # A Secret with tls.crt and tls.key, for the name SERVICE.NAMESPACE.svc. Empty makes an authority and a certificate.
  existingSecret: ""
  # The authority of existingSecret, in PEM. Empty means a public one.
  ca: ""
  # More DNS names for the generated certificate.
  extraNames: []
  # An authority for client certificates, in PEM.
  clientCA: ""

auth:
  # A Secret with tokens.yaml and, for monitors, a reader's token as "reader". Empty generates the tokens and the scheduler's certificate.
  existingSecret: ""
  # Service accounts that may call, as NAMESPACE/NAME.
  serviceAccounts: {reader: [], scheduler: [], admin: []}

extender:
  # Writes a configuration and a client certificate for kube-scheduler into a Secret. See docs/extender.md.
  enabled: false
  mode: shadow
  # These two narrow "enforce".
  namespaces: []
  nodes: ""
  mayFail: pass
  noExporter: pass
  strategy: none
  bind: false
  scheduler:
    # HOST:PORT at which the scheduler reaches the aggregator. Empty means the Service's name.
    address: ""
    kubeconfig: /etc/kubernetes/scheduler.conf
    # The folder on the scheduler's side that has its tls.crt and tls.key. Empty means /etc/kubernetes/headroom.
    clientCertificateDir: ""
    ignorable: true

# For the Prometheus Operator.
monitors:
  enabled: false
  # Those that your Prometheus selects by.
  labels: {}
  interval: 30s
  # A value for the label "cluster", where Prometheus does not add one.
  cluster: ""
  # More fields for the exporters' endpoint, such as scheme, tlsConfig and basicAuth.
  exporterEndpoint: {}

rules:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  # Also those that need Headroom's data source plugin.
  plugin: false
  # Empty means the release's.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
