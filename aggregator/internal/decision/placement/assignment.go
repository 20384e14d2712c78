package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// placement returns an assignment as the answer has it.
func (p *planner) placement(a assignment, devices []nodefit.Allocation) *headroomv1.Placement {
	m := p.placed(a, devices)
	m.ClaimManifest = p.claimWriter.Manifest(a.pod.PodSet, devices, a.Near)
	return m
}

// placed is a placement without its claim manifest.
func (p *planner) placed(a assignment, devices []nodefit.Allocation) *headroomv1.Placement {
	pod := a.pod.PodSet
	m := &headroomv1.Placement{
		Pod:       a.podName,
		Gang:      a.gang,
		Namespace: pod.Spec.GetNamespace(),
		Rank:      int32(a.rank),
		Node:      a.Name,
		Verdict:   a.Verdict,
		Basis:     BasisOf(a.Node),
		Doubts:    doubts(a.Doubts),
		Varies:    a.Varies,
		Sample:    a.Node.Sample,
		Score: &headroomv1.Score{
			Alignment:         a.alignment,
			Strategy:          a.strategy,
			Parts:             map[string]float64{},
			Scarcity:          a.cost.Scarcity,
			DeviceMemoryBytes: a.cost.MemoryBytes,
		},
	}
	p.strategyParts(a.Node, a.load(), &a.Decision, func(name string, score float64) { m.Score.Parts[name] = rounded(score) })
	for _, g := range devices {
		if r := pod.Requests[g.Request]; r.Containers == nil && !r.Lends {
			m.Devices = append(m.Devices, allocationMessages(pod, g)...)
		}
	}
	if a.Grants == nil && devices == nil {
		return m
	}
	for i, c := range pod.Containers {
		container := &headroomv1.ContainerPlacement{Name: c.Name}
		if a.Grants != nil && a.Node.Kubelet != nil {
			addGrant(container, a.Node.Kubelet, a.Grants[i])
		}
		if a.Node.Approximate { // The model's names for CPUs and devices are made up.
			container.Cpus = ""
			container.Devices = nil
		}
		a.addDevices(container, i, nodefit.AllocationsOf(pod, i, devices))
		m.Containers = append(m.Containers, container)
	}
	return m
}

func addGrant(m *headroomv1.ContainerPlacement, node *kubelet.Node, g kubelet.Grant) {
	m.Cpus = g.CPUs.String()
	m.NumaNodes = node.IDs(g.Nodes)
	for _, r := range g.Memory {
		m.Memory = append(m.Memory, &headroomv1.MemoryBlock{Resource: r.Resource, Bytes: r.Bytes, NumaNodes: node.IDs(g.MemoryNodes)})
	}
	for _, granted := range g.Devices {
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

// addDevices adds the devices that one container gets for its classes and claims. For a device plugin, it shows the
// devices that the kubelet would pick if any of them would do, and otherwise the devices that would do.
func (a assignment) addDevices(m *headroomv1.ContainerPlacement, container int, devices []nodefit.Allocation) {
	for _, g := range devices {
		if g.Item.Origin != class.Plugin {
			m.Devices = append(m.Devices, allocationMessages(a.pod.PodSet, g)...)
			continue
		}
		if m.RawLimits == nil {
			m.RawLimits = map[string]string{}
		}
		resource := g.Item.Resource
		m.RawLimits[resource] = amount.Format(resource, a.pod.RawLimit(container, resource, a.Raw[container]))
		for _, chosen := range allocationMessages(a.pod.PodSet, g) {
			i := slices.IndexFunc(m.GetDevices(), func(d *headroomv1.DeviceAllocation) bool {
				return d.GetResource() == resource && d.GetClass() == nil && d.GetClaim() == ""
			})
			switch {
			case i < 0:
				m.Devices = append(m.Devices, chosen)
			case a.AnyWillDo(resource):
				m.Devices[i].Class = chosen.GetClass()
				m.Devices[i].Claim = chosen.GetClaim()
			default:
				m.Devices[i] = chosen
			}
		}
	}
	m.NumaNodes = withNUMANodesOf(m.GetNumaNodes(), devices)
	if a.Node.Kubelet != nil {
		m.NumaDistance = a.Node.Kubelet.Longest(m.GetNumaNodes())
	}
}

// allocationMessages returns one message for each slot of a device, or one message for a device without slots.
func allocationMessages(pod *workload.PodSet, g nodefit.Allocation) (list []*headroomv1.DeviceAllocation) {
	item := &g.Item
	ids := g.Slots
	if ids == nil {
		ids = []string{item.ID}
	}
	for _, id := range ids {
		m := &headroomv1.DeviceAllocation{
			Resource:  item.Resource,
			Pool:      item.Pool,
			Id:        id,
			Device:    item.ID,
			NumaNodes: item.NUMA,
		}
		if claim := pod.Requests[g.Request].Claim; claim != nil {
			m.Claim = claim.Name
		}
		if g.Want != nil && g.Want.Class != nil {
			m.Class = classRef(g.Want.Class)
		}
		if item.Form == class.Many || item.Form == class.Amount {
			m.Amount = amount.Short(amount.ClassPrefix, item.Share(g.Use))
		}
		if g.Numbers != nil {
			m.Id = numberList(g.Numbers)
		}
		for i, used := range g.Capacity {
			if m.Capacity == nil {
				m.Capacity = map[string]string{}
			}
			m.Capacity[item.Capacities[i].Name] = class.Quantity(used).String()
		}
		list = append(list, m)
	}
	return list
}

func classRef(c *class.Class) *headroomv1.ClassRef {
	return &headroomv1.ClassRef{Kind: c.Kind, Name: c.Name, Revision: c.Revision}
}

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
