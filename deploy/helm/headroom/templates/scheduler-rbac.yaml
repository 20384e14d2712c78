{{/* Unlike the role system:kube-scheduler, these rules give no right to the lease of the cluster's own scheduler. */}}
{{- define "headroom.schedulerRules" -}}
- {apiGroups: [""], resources: [nodes, pods, namespaces, services, replicationcontrollers, persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments], verbs: [get, list, watch]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules], verbs: [get, list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [workloads, podgroups], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch, update]}
- {apiGroups: [scheduling.k8s.io], resources: [podgroups/status], verbs: [patch, update]}
# Preemption deletes pods.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
# The scheduler binds volumes and allocates DRA devices.
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [patch, update]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete, patch, update]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [patch, update]}
- {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
{{- if not (include "headroom.binds" .) }}
- {apiGroups: [""], resources: [pods/binding], verbs: [create]}
{{- end }}
{{- end }}

{{- define "headroom.schedulerLeaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "headroom.name" . }}-scheduler], verbs: [get, update]}
{{- end }}

{{- if .Values.scheduler.enabled }}
{{- $account := list . "scheduler" "-scheduler" }}
{{ include "headroom.serviceAccount" $account }}
---
{{ include "headroom.role" (list "ClusterRole" (include "headroom.metadata" $account) (include "headroom.schedulerRules" .)) }}
---
{{ include "headroom.role" (list "Role" (include "headroom.metadata" $account) (include "headroom.schedulerLeaseRules" .)) }}
{{- end }}
