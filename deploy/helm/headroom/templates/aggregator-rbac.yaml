{{- define "headroom.aggregatorRules" -}}
- {apiGroups: [""], resources: [nodes, pods, namespaces, limitranges, resourcequotas, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments], verbs: [list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get]}
- {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, paddlejobs, mpijobs, notebooks], verbs: [get]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get]}
- {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get]}
- {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [get]}
- {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [get]}
- {apiGroups: [kubevirt.io], resources: [virtualmachines, virtualmachineinstances], verbs: [get]}
- {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: [get]}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list, watch]}
- {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [localqueues, clusterqueues, resourceflavors, cohorts, topologies, workloads, workloadpriorityclasses], verbs: [list, watch]}
- {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [list, watch]}
- {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list, watch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [list, watch]}
- {apiGroups: [serving.kserve.io], resources: [servingruntimes, clusterservingruntimes], verbs: [list, watch]}
- {apiGroups: [headroom.dev], resources: [pricelists, resourceclasses, resourcepools, topologies, workloadkinds], verbs: [list, watch]}
- {apiGroups: [headroom.dev], resources: [pricelists/status, resourceclasses/status, resourcepools/status, topologies/status, workloadkinds/status], verbs: [patch]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
{{- if include "headroom.binds" . }}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [""], resources: [pods/binding], verbs: [create]}
{{- end }}
{{- if .Values.aggregator.publishNodeResourceTopology }}
- {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, patch]}
{{- end }}
{{- end }}

{{- if .Values.aggregator.enabled }}
{{ include "headroom.serviceAccount" (list . "aggregator" "") }}
---
{{ include "headroom.role" (list "ClusterRole" (include "headroom.metadata" (list . "aggregator" "")) (include "headroom.aggregatorRules" .)) }}
{{- end }}
