// Package podspec converts a pod's spec between the API's protobuf form and the model's own.
package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Parse converts a spec that has passed manifest.Check. A quantity that is malformed nonetheless is read as 0.
func Parse(m *headroomv1.PodSpec) *model.PodSpec {
	return &model.PodSpec{
		Name:                  m.GetName(),
		Namespace:             m.GetNamespace(),
		Count:                 int(m.GetCount()),
		EveryNode:             m.GetEveryNode(),
		InitContainers:        convertEach(m.GetInitContainers(), parseContainer),
		Containers:            convertEach(m.GetContainers(), parseContainer),
		Requests:              parseResources(m.GetRequests()),
		Limits:                parseResources(m.GetLimits()),
		Overhead:              parseResources(m.GetOverhead()),
		Claims:                convertEach(m.GetClaims(), parsePodClaim),
		Networks:              m.GetNetworks(),
		GPUShare:              parseGPUShare(m.GetGpuShare()),
		VGPUs:                 ParseVGPUs(m.GetVgpus()),
		RequiredFeatures:      m.GetRequiredFeatures(),
		NodeName:              m.GetNodeName(),
		NodeSelector:          m.GetNodeSelector(),
		NodeAffinity:          convertEach(m.GetNodeAffinity(), parseNodeSelectorTerm),
		Tolerations:           convertEach(m.GetTolerations(), parseToleration),
		AntiAffinity:          convertEach(m.GetAntiAffinity(), parsePodAffinityTerm),
		Affinity:              convertEach(m.GetAffinity(), parsePodAffinityTerm),
		PreferredNodeAffinity: convertEach(m.GetPreferredNodeAffinity(), parsePreferredNodeTerm),
		Spread:                convertEach(m.GetSpread(), parseSpreadConstraint),
		Volumes:               convertEach(m.GetVolumes(), parseVolume),
		RuntimeClass:          m.GetRuntimeClass(),
		PriorityClass:         m.GetPriorityClass(),
		Priority:              cmp.Or(m, &headroomv1.PodSpec{}).Priority,
		PreemptionPolicy:      corev1.PreemptionPolicy(m.GetPreemptionPolicy()),
		SchedulingGates:       m.GetSchedulingGates(),
		HasDeadline:           m.GetHasDeadline(),
		Update:                parseUpdate(m.GetUpdate()),
		Queue:                 parseQueue(m.GetQueue()),
		Elastic:               parseElastic(m.GetElastic()),
		StartsAfter:           m.GetStartsAfter(),
		Labels:                m.GetLabels(),
		UnknownLabels:         m.GetUnknownLabels(),
		NeedsKubelet:          m.GetNeedsKubelet(),
		Created:               m.GetCreated(),
		GetsTolerations:       m.GetGetsTolerations(),
		Hold:                  m.GetHold(),
		UnevaluatedRules:      m.GetUnevaluatedRules(),
		UnevaluatedHardRules:  m.GetUnevaluatedHardRules(),
		UnmodelledFeatures:    m.GetUnmodelledFeatures(),
	}
}

// convertEach returns nil for an empty list, so that equal specs have equal encodings.
func convertEach[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func parseContainer(m *headroomv1.ContainerSpec) model.ContainerSpec {
	return model.ContainerSpec{
		Name:      m.GetName(),
		Requests:  parseResources(m.GetRequests()),
		Limits:    parseResources(m.GetLimits()),
		Sidecar:   m.GetSidecar(),
		HostPorts: ParseHostPorts(m.GetHostPorts()),
		Claims:    m.GetClaims(),
	}
}

// ParseHostPorts converts a list of host ports.
func ParseHostPorts(ports []*headroomv1.HostPort) []model.HostPort {
	return convertEach(ports, func(m *headroomv1.HostPort) model.HostPort {
		return model.HostPort{Port: m.GetPort(), Protocol: m.GetProtocol(), IP: m.GetIp()}
	})
}

func parseResources(quantities map[string]string) corev1.ResourceList {
	if len(quantities) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(quantities))
	for name, text := range quantities {
		list[corev1.ResourceName(name)] = parseQuantity(text)
	}
	return list
}

func parseQuantity(text string) resource.Quantity {
	quantity, _ := resource.ParseQuantity(text) // manifest.Check has refused every malformed quantity.
	return quantity
}

func parseNodeSelectorTerm(m *headroomv1.NodeSelectorTerm) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{
		MatchExpressions: convertEach(m.GetMatchExpressions(), parseNodeSelectorRequirement),
		MatchFields:      convertEach(m.GetMatchFields(), parseNodeSelectorRequirement),
	}
}

func parseNodeSelectorRequirement(m *headroomv1.NodeSelectorRequirement) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{
		Key:      m.GetKey(),
		Operator: corev1.NodeSelectorOperator(m.GetOperator()),
		Values:   m.GetValues(),
	}
}

func parseToleration(m *headroomv1.Toleration) corev1.Toleration {
	return corev1.Toleration{
		Key:      m.GetKey(),
		Operator: corev1.TolerationOperator(m.GetOperator()),
		Value:    m.GetValue(),
		Effect:   corev1.TaintEffect(m.GetEffect()),
	}
}
