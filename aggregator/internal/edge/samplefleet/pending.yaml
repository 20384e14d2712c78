apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpu}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  queueingStrategy: StrictFIFO
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: gpu
          resources:
            - {name: cpu, nominalQuota: 1024}
            - {name: memory, nominalQuota: 8Ti}
            - {name: nvidia.com/gpu, nominalQuota: 32}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: training, namespace: research}
spec: {clusterQueue: research}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-pretrain-5d1c7
  namespace: research
  creationTimestamp: "${5h}"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: pretrain}]
spec:
  queueName: training
  podSets:
    - count: 16
      template: {spec: {containers: [{name: app, resources: {limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 4}}}]}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: rayjob-tune-91b2e
  namespace: research
  creationTimestamp: "${95m}"
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: tune}]
spec:
  queueName: training
  podSets:
    - count: 4
      template: {spec: {containers: [{name: app, resources: {limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: large-model, namespace: research, uid: sample-large-model, creationTimestamp: "${26h}"}
spec:
  containers: [{name: app, resources: {limits: {cpu: 4, memory: 32Gi, nvidia.com/gpu: 6}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: backfill, namespace: research, creationTimestamp: "${72h}"}
spec:
  suspend: true
  parallelism: 4
  template: {spec: {containers: [{name: app, resources: {limits: {cpu: 4, memory: 16Gi}}}]}}
