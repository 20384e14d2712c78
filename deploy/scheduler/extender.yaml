# For kube-scheduler --config. See docs/concepts/extender.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
# The scheduler otherwise offers only some nodes, and Headroom may refuse just those.
percentageOfNodesToScore: 100
# This bounds how long a refused pod waits once there is room for it.
podMaxBackoffSeconds: 5
extenders:
  # Put no token in this URL: the scheduler copies it into its log and into pod events.
  - urlPrefix: http://127.0.0.1:19411/v1/extender
    # For an aggregator that asks for credentials, with https in the URL:
    # tlsConfig:
    #   caFile: /etc/kubernetes/headroom/ca.crt
    #   certFile: /etc/kubernetes/headroom/tls.crt
    #   keyFile: /etc/kubernetes/headroom/tls.key
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # With 'headroom serve --extender-bind':
    # bindVerb: bind
    weight: 5
    nodeCacheCapable: true
    # While Headroom is away or slow, pods are scheduled as if it did not exist.
    ignorable: true
    httpTimeout: 2s
