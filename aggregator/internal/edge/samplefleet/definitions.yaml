apiVersion: headroom.dev/v1
kind: Topology
metadata: {name: sample}
spec:
  cluster: {latency: 9us, bandwidth: 100Gbps}
  levels:
    - {nodeLabel: sample.headroom.dev/block, latency: 5us, bandwidth: 200Gbps}
    - {nodeLabel: sample.headroom.dev/rack, latency: 2us, bandwidth: 400Gbps}
---
apiVersion: headroom.dev/v1
kind: ResourceClass
metadata: {name: gpu.large}
spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [60Gi]}]}]}
---
apiVersion: headroom.dev/v1
kind: ResourceClass
metadata: {name: gpu.training}
spec: {resourceSelector: [{matchExpressions: [{key: model, operator: In, values: [H100, A100]}]}]}
---
apiVersion: headroom.dev/v1
kind: ResourceClass
metadata: {name: gpu.inference}
spec: {resourceSelector: [{matchExpressions: [{key: model, operator: In, values: [L4]}]}]}
---
apiVersion: headroom.dev/v1
kind: PriceList
metadata: {name: sample}
spec:
  currency: USD
  nodeTypes:
    - {name: h100, perHour: 32}
    - {name: a100, perHour: 14}
    - {name: l4, perHour: 3.2}
    - {name: cpu, perHour: 2.4}
    - {name: mem, perHour: 5}
