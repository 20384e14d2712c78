package account

import (
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector/internal/source"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (n *node) describeKubelet(groups []*headroomv1.MemoryGroup) *headroomv1.Kubelet {
	if !n.hasKubelet {
		return nil
	}
	kubelet := &headroomv1.Kubelet{Allocatable: n.allocatable(), MemoryGroups: groups, PodsKnown: n.podsKnown, DeviceAmounts: n.describeAmounts()}
	if n.Node != nil {
		kubelet.Version = n.Node.Status.NodeInfo.KubeletVersion
	}
	if n.cpus.grantable != nil {
		kubelet.GrantableCpus = new(n.cpus.grantable.String())
	}
	for name, plugin := range n.deviceResources {
		if plugin.hidden > 0 {
			if kubelet.HiddenDevices == nil {
				kubelet.HiddenDevices = map[string]int32{}
			}
			kubelet.HiddenDevices[name] = int32(plugin.hidden)
		}
	}
	if c := n.Config; c != nil {
		kubelet.Policy = &headroomv1.KubeletPolicy{
			Source:                 c.Source,
			TopologyManagerPolicy:  c.TopologyManagerPolicy,
			TopologyManagerScope:   c.TopologyManagerScope,
			TopologyManagerOptions: c.TopologyManagerPolicyOptions,
			CpuManagerPolicy:       c.CPUManagerPolicy,
			CpuManagerOptions:      c.CPUManagerPolicyOptions,
			MemoryManagerPolicy:    c.MemoryManagerPolicy,
			FeatureGates:           c.FeatureGates,
			ReservedSystemCpus:     c.ReservedSystemCPUs,
			SystemReserved:         c.SystemReserved,
			KubeReserved:           c.KubeReserved,
			EvictionHard:           c.EvictionHard,
		}
	}
	return kubelet
}

// allocatable returns the node's allocatable amounts, or nil if any is unknown. A partial map would say that the node
// lacks a resource.
func (n *node) allocatable() map[string]string {
	if n.Node != nil && len(n.Node.Status.Allocatable) > 0 && !n.failed(source.Node) {
		return n.Node.Status.Allocatable.Strings()
	}
	kubeletAnswered := n.Allocatable != nil && n.List != nil
	if n.Config == nil || !kubeletAnswered || len(n.Machine.GetNumaNodes()) == 0 {
		return nil
	}
	amounts := map[string]string{}
	for name, plugin := range n.deviceResources {
		if !plugin.known {
			return nil
		}
		amounts[name] = strconv.Itoa(plugin.healthy)
	}
	units := map[string]int64{}
	for _, onCard := range n.describeAmounts() {
		units[onCard.Resource] += onCard.Amount
	}
	for name := range n.isAmount {
		if units[name] == 0 {
			return nil // Its plugin has yet to register again.
		}
		amounts[name] = strconv.FormatInt(units[name], 10)
	}

	var machineBytes int64
	hugeBytes := map[int64]int64{} // The key is the page size.
	for _, numa := range n.Machine.NumaNodes {
		machineBytes += numa.MemoryBytes
		for _, pool := range numa.HugePages {
			hugeBytes[pool.PageBytes] += pool.PageBytes * pool.Pages
		}
	}
	withheldMillicpus, withheldBytes := n.Config.Withheld(machineBytes)
	for pageBytes, bytes := range hugeBytes {
		amounts[hugePagesName(pageBytes)] = binaryQuantity(bytes)
		withheldBytes += bytes
	}
	cpus := int64(n.online.Len())
	pods := n.Config.MaxPods
	if n.Config.PodsPerCore > 0 {
		pods = min(pods, n.Config.PodsPerCore*cpus)
	}
	amounts["cpu"] = resource.NewMilliQuantity(max(0, cpus*1000-withheldMillicpus), resource.DecimalSI).String()
	amounts[plainMemory] = binaryQuantity(max(0, machineBytes-withheldBytes))
	amounts["pods"] = strconv.FormatInt(pods, 10)
	return amounts
}

func (n *node) describeScheduling() *headroomv1.Scheduling {
	if n.Node == nil {
		return nil
	}
	scheduling := &headroomv1.Scheduling{
		Cordoned:         n.Node.Spec.Unschedulable,
		DeclaredFeatures: n.Node.Status.DeclaredFeatures,
		UnhealthyDevices: n.Node.UnhealthyDevices(),
		VgpuCards:        n.Node.Metadata.Annotations.Cards(),
	}
	for _, taint := range n.Node.Spec.Taints {
		scheduling.Taints = append(scheduling.Taints, &headroomv1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	for _, condition := range n.Node.Status.Conditions {
		if condition.Type == "Ready" {
			scheduling.NotReady = condition.Status != "True"
		}
	}
	return scheduling
}
