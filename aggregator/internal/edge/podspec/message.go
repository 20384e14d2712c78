package podspec

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Message is the inverse of Parse. The result shares its lists of strings and its labels with the spec.
func Message(s *model.PodSpec) *headroomv1.PodSpec {
	return &headroomv1.PodSpec{
		Name:                  s.Name,
		Namespace:             s.Namespace,
		Count:                 int32(s.Count),
		EveryNode:             s.EveryNode,
		InitContainers:        convertEach(s.InitContainers, containerMessage),
		Containers:            convertEach(s.Containers, containerMessage),
		Requests:              formatResources(s.Requests),
		Limits:                formatResources(s.Limits),
		Overhead:              formatResources(s.Overhead),
		Claims:                convertEach(s.Claims, podClaimMessage),
		Networks:              s.Networks,
		GpuShare:              gpuShareMessage(s.GPUShare),
		Vgpus:                 convertEach(s.VGPUs, vgpuMessage),
		RequiredFeatures:      s.RequiredFeatures,
		NodeName:              s.NodeName,
		NodeSelector:          s.NodeSelector,
		NodeAffinity:          convertEach(s.NodeAffinity, nodeSelectorTermMessage),
		Tolerations:           convertEach(s.Tolerations, tolerationMessage),
		AntiAffinity:          convertEach(s.AntiAffinity, podAffinityTermMessage),
		Affinity:              convertEach(s.Affinity, podAffinityTermMessage),
		PreferredNodeAffinity: convertEach(s.PreferredNodeAffinity, preferredNodeTermMessage),
		Spread:                convertEach(s.Spread, spreadConstraintMessage),
		Volumes:               convertEach(s.Volumes, volumeMessage),
		RuntimeClass:          s.RuntimeClass,
		PriorityClass:         s.PriorityClass,
		Priority:              s.Priority,
		PreemptionPolicy:      string(s.PreemptionPolicy),
		SchedulingGates:       s.SchedulingGates,
		HasDeadline:           s.HasDeadline,
		Update:                updateMessage(s.Update),
		Queue:                 queueMessage(s.Queue),
		Elastic:               elasticMessage(s.Elastic),
		StartsAfter:           s.StartsAfter,
		Labels:                s.Labels,
		UnknownLabels:         s.UnknownLabels,
		NeedsKubelet:          s.NeedsKubelet,
		Created:               s.Created,
		GetsTolerations:       s.GetsTolerations,
		Hold:                  s.Hold,
		UnevaluatedRules:      s.UnevaluatedRules,
		UnevaluatedHardRules:  s.UnevaluatedHardRules,
		UnmodelledFeatures:    s.UnmodelledFeatures,
	}
}

func containerMessage(c model.ContainerSpec) *headroomv1.ContainerSpec {
	return &headroomv1.ContainerSpec{
		Name:      c.Name,
		Requests:  formatResources(c.Requests),
		Limits:    formatResources(c.Limits),
		Sidecar:   c.Sidecar,
		HostPorts: HostPortMessages(c.HostPorts),
		Claims:    c.Claims,
	}
}

// HostPortMessages is the inverse of ParseHostPorts.
func HostPortMessages(ports []model.HostPort) []*headroomv1.HostPort {
	return convertEach(ports, func(port model.HostPort) *headroomv1.HostPort {
		return &headroomv1.HostPort{Port: port.Port, Protocol: port.Protocol, Ip: port.IP}
	})
}

func formatResources(list corev1.ResourceList) map[string]string {
	if len(list) == 0 {
		return nil
	}
	quantities := make(map[string]string, len(list))
	for name, quantity := range list {
		quantities[string(name)] = quantity.String()
	}
	return quantities
}

func nodeSelectorTermMessage(term corev1.NodeSelectorTerm) *headroomv1.NodeSelectorTerm {
	return &headroomv1.NodeSelectorTerm{
		MatchExpressions: convertEach(term.MatchExpressions, nodeSelectorRequirementMessage),
		MatchFields:      convertEach(term.MatchFields, nodeSelectorRequirementMessage),
	}
}

func nodeSelectorRequirementMessage(r corev1.NodeSelectorRequirement) *headroomv1.NodeSelectorRequirement {
	return &headroomv1.NodeSelectorRequirement{Key: r.Key, Operator: string(r.Operator), Values: r.Values}
}

func tolerationMessage(t corev1.Toleration) *headroomv1.Toleration {
	return &headroomv1.Toleration{
		Key:      t.Key,
		Operator: string(t.Operator),
		Value:    t.Value,
		Effect:   string(t.Effect),
	}
}
