# docs/deploy.md has the steps. No image is published: 'make push' builds and pushes one.
image:
  repository: headroom
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:0123…, as 'make push' prints it. It decides in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

exporter:
  enabled: true
  # A tag for the exporters, in place of the image's tag and digest.
  imageTag: ""
  # Pod Security's baseline level forbids the exporters' host mounts. This gives the namespace the privileged level,
  # if the namespace has "headroom" in its name and has no level yet.
  labelNamespace: true
  # Runs the NVML build on the nodes whose label nodeLabel is "true".
  nvml:
    enabled: true
    nodeLabel: nvidia.com/gpu.present
    # It is left out if Helm can see that the cluster has no such RuntimeClass.
    runtimeClassName: nvidia
    # Read MIG instances. NVIDIA's runtime allows that only with the capability SYS_ADMIN.
    mig: true
  kubelet:
    # The kubelet's --root-dir. Empty means /var/lib/kubelet, or /var/lib/k0s/kubelet on k0s.
    root: ""
    # Folders and files in the root that are covered up if they exist, since they hold pods' volumes and the node's credentials.
    hidden: [pods, plugins, pki]
    hiddenFiles: [kubeconfig, bootstrap-kubeconfig, config.json]
    podLogsDir: /var/log/pods
    # From Kubernetes 1.33, ask the kubelet for its configuration.
    configz: true
    # Also ask the kubelet for its pods, and the API server for the Node.
    api:
      enabled: false
      url: https://$(HOST_IP):10250
      # For a kubelet whose certificate the cluster's authority did not sign.
      insecureTLS: false
  # More of the host to read, such as the kubelet's configuration where that is outside its root.
  hostPaths: []
  # On the host, so that reports which wait for the aggregator outlive the pod.
  stateDir: /var/lib/headroom-exporter
  spoolSize: 64Mi
  # Where SELinux enforces, the type must be allowed to connect to the kubelet's socket.
  seLinuxOptions: {type: spc_t}
  # A Secret whose web.yaml sets up TLS and basic auth for metrics. Its other keys lie beside that file.
  webConfigSecret: ""
  # The dcgm-exporter of the exporter's own node, from which it reads how busy the GPUs are. $(HOST_IP) is the node's address.
  dcgmURL: ""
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
    # A Secret with a Postgres URL. If there is none of the default name, the release has its own Postgres.
    # The Secret's keys are also files in /etc/headroom/database, for sslrootcert.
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
  # These are left out on OpenShift, which assigns its own.
  runAs: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  # These four also place Postgres, the scheduler and the Job that prepares the release.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# The release's own Postgres. It is one replica without backups.
postgres:
  # Set it to false if you have your own Postgres and render the chart with 'helm template', as Argo CD does.
  enabled: true
  image: postgres:17
  size: 20Gi
  # Empty means the default StorageClass or, if there is none, a folder below hostPath on one node.
  storageClass: ""
  hostPath: /var/lib/headroom-postgres
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# The CRDs for ResourceClass, ResourcePool, Topology and WorkloadKind. They stay when the release is uninstalled.
crds:
  enabled: true

tls:
  # A Secret with tls.crt and tls.key, for the name SERVICE.NAMESPACE.svc. Empty makes an authority and a certificate.
  existingSecret: ""
  # The authority of existingSecret or of certManager.issuerRef, in PEM. Empty means a public one.
  ca: ""
  # More DNS names for the generated certificate.
  extraNames: []
  # An authority for client certificates, in PEM.
  clientCA: ""
  # Have cert-manager issue and renew the aggregator's certificate.
  certManager:
    enabled: false
    # Such as {kind: ClusterIssuer, name: internal}. Empty means an Issuer with the release's own authority.
    issuerRef: {}

# For the web UI and REST. The controller must speak HTTPS to the aggregator.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {nginx.ingress.kubernetes.io/backend-protocol: HTTPS}

# Limits who can connect to the release's pods. Only the aggregator can then reach Postgres.
networkPolicy:
  enabled: false
  # The peers that may reach the aggregator, and those that may scrape. An empty list allows any.
  # The kubectl plugin connects from the API server's address.
  clients: []
  scrapers: []

auth:
  # A Secret with tokens.yaml and, for monitors, a reader's token as "reader". Empty generates the tokens and the scheduler's certificate.
  existingSecret: ""
  # Service accounts that may call, as NAMESPACE/NAME.
  serviceAccounts: {reader: [], scheduler: [], admin: []}

# A second kube-scheduler with Headroom as its extender, for pods with "schedulerName: headroom".
scheduler:
  enabled: false
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty means the cluster's version.
    tag: ""
  # "pass" also uses the nodes on which a pod may be rejected. With extender.enabled, extender.mayFail applies instead.
  mayFail: refuse
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# Headroom as an extender of the cluster's own scheduler.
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
