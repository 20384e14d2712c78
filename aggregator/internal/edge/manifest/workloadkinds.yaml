# The built-in kinds that a WorkloadKind can describe. kubeflow.go adds to two of them.
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: pytorchjobs.kubeflow.org
spec:
  kind: PyTorchJob
  versions: [v1]
  podSets:
    - forEach: spec.pytorchReplicaSpecs
      template: template
      replicas: replicas
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/replica-type: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: tfjobs.kubeflow.org
spec:
  kind: TFJob
  versions: [v1]
  podSets:
    - forEach: spec.tfReplicaSpecs
      template: template
      replicas: replicas
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/replica-type: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: xgboostjobs.kubeflow.org
spec:
  kind: XGBoostJob
  versions: [v1]
  podSets:
    - forEach: spec.xgbReplicaSpecs
      template: template
      replicas: replicas
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/replica-type: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: jaxjobs.kubeflow.org
spec:
  kind: JAXJob
  versions: [v1]
  podSets:
    - forEach: spec.jaxReplicaSpecs
      template: template
      replicas: replicas
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/replica-type: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: paddlejobs.kubeflow.org
spec:
  kind: PaddleJob
  versions: [v1]
  podSets:
    - forEach: spec.paddleReplicaSpecs
      template: template
      replicas: replicas
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/replica-type: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: mpijobs.kubeflow.org
spec:
  kind: MPIJob
  versions: [v2beta1, v1]
  podSets:
    - name: launcher
      template: spec.mpiReplicaSpecs.Launcher.template
    - name: worker
      template: spec.mpiReplicaSpecs.Worker.template
      optional: true
      replicas: spec.mpiReplicaSpecs.Worker.replicas
      defaultReplicas: 0
  gang: true
  minPods: spec.runPolicy.schedulingPolicy.minAvailable
  volcanoQueue: spec.runPolicy.schedulingPolicy.queue
  managedBy: spec.runPolicy.managedBy
  updateStrategy: OnDelete
  podLabels:
    training.kubeflow.org/job-name: $(name)
    training.kubeflow.org/job-role: $(podSet)
---
apiVersion: headroom.dev/v1
kind: WorkloadKind
metadata:
  name: notebooks.kubeflow.org
spec:
  kind: Notebook
  versions: [v1, v1beta1]
  podSets:
    - template: spec.template
  podLabels:
    notebook-name: $(name)
    statefulset: $(name)
