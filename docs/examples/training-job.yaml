apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: vision}
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {node.kubernetes.io/instance-type: h100}
      containers:
        - name: trainer
          image: example.com/trainer
          resources:
            limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 2}
