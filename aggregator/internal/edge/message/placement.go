package message

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Placement converts one pod's place, without its claim manifest.
func Placement(p *placement.Placement) *headroomv1.Placement {
	m := &headroomv1.Placement{
		Pod:           p.Name,
		Gang:          p.Gang,
		Namespace:     p.Pod.Spec.Namespace,
		Rank:          int32(p.Rank),
		Node:          p.Node.Name,
		Verdict:       headroomv1.Verdict(p.Verdict),
		Basis:         headroomv1.Basis(placement.BasisOf(p.Node)),
		Doubts:        doubts(p.Doubts),
		Varies:        p.Varies,
		Sample:        p.Node.Sample,
		GrantsUnknown: p.GrantsUnknown(),
		Score: &headroomv1.Score{
			Alignment:         p.Score.Alignment,
			Preference:        p.Score.Preference,
			Strategy:          p.Score.Strategy,
			Parts:             p.Score.Parts,
			Scarcity:          p.Cost.Scarcity,
			DeviceMemoryBytes: p.Cost.MemoryBytes,
		},
	}
	for _, victim := range p.Victims {
		m.Victims = append(m.Victims, victim.Name)
	}
	for _, allocation := range p.Allocations {
		request := p.Pod.Requests[allocation.Request]
		belongsToNoContainer := request.Containers == nil && !request.Lends
		if belongsToNoContainer {
			m.Devices = append(m.Devices, deviceAllocations(p.Pod, allocation)...)
		}
	}
	if p.Grants == nil && p.Allocations == nil {
		return m
	}
	for i := range p.Pod.Containers {
		m.Containers = append(m.Containers, containerPlacement(p, i))
	}
	return m
}

func containerPlacement(p *placement.Placement, container int) *headroomv1.ContainerPlacement {
	m := &headroomv1.ContainerPlacement{Name: p.Pod.Containers[container].Name}
	if p.Grants != nil && p.Node.Kubelet != nil {
		addGrant(m, p.Node.Kubelet, p.Grants[container])
	}
	if p.Node.Approximate { // The model's names for CPUs and devices are made up.
		m.Cpus = ""
		m.Devices = nil
	}
	allocations := nodefit.AllocationsOf(p.Pod, container, p.Allocations)
	for _, allocation := range allocations {
		if allocation.Item.Origin == class.Plugin {
			addPluginDevice(m, p, container, allocation)
		} else {
			m.Devices = append(m.Devices, deviceAllocations(p.Pod, allocation)...)
		}
	}
	m.NumaNodes = nodefit.WithNUMANodesOf(m.GetNumaNodes(), allocations)
	if p.Node.Kubelet != nil {
		m.NumaDistance = p.Node.Kubelet.Longest(m.GetNumaNodes())
	}
	return m
}

func addGrant(m *headroomv1.ContainerPlacement, node *kubelet.Node, grant kubelet.Grant) {
	m.Cpus = grant.CPUs.String()
	m.NumaNodes = node.IDs(grant.Nodes)
	for _, request := range grant.Memory {
		block := &headroomv1.MemoryBlock{Resource: request.Resource, Bytes: request.Bytes, NumaNodes: node.IDs(grant.MemoryNodes)}
		m.Memory = append(m.Memory, block)
	}
	for _, granted := range grant.Devices {
		for _, slot := range granted.Slots {
			m.Devices = append(m.Devices, &headroomv1.DeviceAllocation{
				Resource:  granted.Resource,
				Id:        slot.ID,
				Device:    slot.Device,
				NumaNodes: node.IDs(slot.Nodes),
			})
		}
	}
}

// addPluginDevice adds a device plugin's device that was chosen for a class. It shows the device
// that the kubelet would pick if any would do, and otherwise the device that was chosen.
func addPluginDevice(m *headroomv1.ContainerPlacement, p *placement.Placement, container int, allocation nodefit.Allocation) {
	if m.RawLimits == nil {
		m.RawLimits = map[string]string{}
	}
	resource := allocation.Item.Resource
	// A share of a GPU under HAMi or Volcano also needs limits on memory and cores, so this covers all of the container's limits.
	for name := range p.Raw[container] {
		m.RawLimits[name] = amount.Format(name, p.Pod.RawLimit(container, name, p.Raw[container]))
	}
	isKubeletsPick := func(d *headroomv1.DeviceAllocation) bool {
		return d.GetResource() == resource && d.GetClass() == nil && d.GetClaim() == ""
	}
	for _, chosen := range deviceAllocations(p.Pod, allocation) {
		if allocation.Item.VGPU {
			// HAMi or Volcano chooses the GPU by its free memory and cores, so the answer names none.
			chosen.Id = ""
			chosen.Device = ""
		}
		i := slices.IndexFunc(m.GetDevices(), isKubeletsPick)
		switch {
		case i < 0:
			m.Devices = append(m.Devices, chosen)
		case p.AnyWillDo(resource):
			m.Devices[i].Class = chosen.GetClass()
			m.Devices[i].Claim = chosen.GetClaim()
		default:
			m.Devices[i] = chosen
		}
	}
}

// deviceAllocations returns one message for each slot of a device, or one message for a device without slots.
func deviceAllocations(pod *workload.PodSet, allocation nodefit.Allocation) []*headroomv1.DeviceAllocation {
	if allocation.Slots == nil {
		return []*headroomv1.DeviceAllocation{deviceAllocation(pod, allocation, allocation.Item.ID)}
	}
	var list []*headroomv1.DeviceAllocation
	for _, slot := range allocation.Slots {
		list = append(list, deviceAllocation(pod, allocation, slot))
	}
	return list
}

func deviceAllocation(pod *workload.PodSet, allocation nodefit.Allocation, id string) *headroomv1.DeviceAllocation {
	item := &allocation.Item
	m := &headroomv1.DeviceAllocation{
		Resource:  item.Resource,
		Pool:      item.Pool,
		Id:        id,
		Device:    item.ID,
		NumaNodes: item.NUMA,
	}
	if claim := pod.Requests[allocation.Request].Claim; claim != nil {
		m.Claim = claim.Name
	}
	if allocation.Choice != nil && allocation.Choice.Class != nil {
		m.Class = classRef(allocation.Choice.Class)
	}
	if item.Form == class.Many || item.Form == class.Amount {
		m.Amount = wording.Number(amount.ClassPrefix, item.Share(allocation.Use))
	}
	if allocation.Numbers != nil {
		m.Id = numberList(allocation.Numbers)
	}
	if len(allocation.Capacity) > 0 {
		m.Capacity = map[string]string{}
	}
	for i, used := range allocation.Capacity {
		m.Capacity[item.Capacities[i].Name] = class.Quantity(used).String()
	}
	return m
}

// numberList writes spans as a list such as "1-3,7".
func numberList(spans []class.Span) string {
	parts := make([]string, len(spans))
	for i, span := range spans {
		parts[i] = fmt.Sprint(span.First)
		if span.Last > span.First {
			parts[i] += fmt.Sprint("-", span.Last)
		}
	}
	return strings.Join(parts, ",")
}
