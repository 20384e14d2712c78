# What the aggregator needs of the cluster. See docs/cluster.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  # With --extender-bind:
  # - {apiGroups: [""], resources: [pods], verbs: [get]}
  # - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  # With --publish-node-resource-topology:
  # - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom}
subjects:
  - {kind: ServiceAccount, namespace: headroom, name: headroom}
