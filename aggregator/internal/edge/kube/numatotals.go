package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These are the names that a NodeResourceTopology uses. The last two attributes are Headroom's own.
const (
	numaKind   = "Node"
	numaPrefix = "node-"

	policyAttribute       = "topologyManagerPolicy"
	scopeAttribute        = "topologyManagerScope"
	cpuPolicyAttribute    = "cpuManagerPolicy"
	memoryPolicyAttribute = "memoryManagerPolicy"
)

// deprecatedPolicies has the Topology Manager's settings for each value of the deprecated field topologyPolicies.
var deprecatedPolicies = map[nrtv1.TopologyManagerPolicy]struct{ policy, scope string }{
	nrtv1.SingleNUMANodeContainerLevel: {"single-numa-node", "container"},
	nrtv1.SingleNUMANodePodLevel:       {"single-numa-node", "pod"},
	nrtv1.Restricted:                   {"restricted", ""},
	nrtv1.RestrictedContainerLevel:     {"restricted", "container"},
	nrtv1.RestrictedPodLevel:           {"restricted", "pod"},
	nrtv1.BestEffort:                   {"best-effort", ""},
	nrtv1.BestEffortContainerLevel:     {"best-effort", "container"},
	nrtv1.BestEffortPodLevel:           {"best-effort", "pod"},
	nrtv1.None:                         {"none", ""},
}

// snapshotBuilder builds a synthetic node snapshot that has the amounts of a NodeResourceTopology.
type snapshotBuilder struct {
	*headroomv1.NodeSnapshot
	online, reserved, free cpuset.Set
	// allocatable and available are sums over the NUMA nodes.
	allocatable, available amount.Map
}

// numaTotals converts a NodeResourceTopology. Its errors begin with the field.
func numaTotals(object *nrtv1.NodeResourceTopology) (*model.NUMATotals, error) {
	s := snapshotBuilder{
		allocatable: amount.Map{},
		available:   amount.Map{},
		NodeSnapshot: &headroomv1.NodeSnapshot{
			Name:    object.Name,
			Machine: &headroomv1.Machine{},
			Kubelet: &headroomv1.Kubelet{PodsKnown: true},
		},
	}
	order, err := numaZones(object.Zones)
	if err != nil {
		return nil, err
	}
	for _, at := range order {
		if err := s.addNUMANode(object.Zones, at, order); err != nil {
			return nil, fmt.Errorf("zones[%d].%w", at.index, err)
		}
	}
	attributes := map[string]string{}
	for _, a := range object.Attributes {
		attributes[a.Name] = a.Value
	}
	s.finish(object.TopologyPolicies, attributes)
	return nodereport.NUMATotals(s.NodeSnapshot, &headroomv1.PodFingerprint{
		Value:  cmp.Or(attributes[podfingerprint.Attribute], object.Annotations[podfingerprint.Annotation]),
		Method: attributes[podfingerprint.AttributeMethod],
	})
}

// numaZone is a zone of type Node: its index among the zones, and its NUMA node id.
type numaZone struct {
	index int
	id    int32
}

// numaZones returns the zones that are NUMA nodes, in order of id.
func numaZones(zones nrtv1.ZoneList) (order []numaZone, _ error) {
	for i, zone := range zones {
		if zone.Type != numaKind {
			continue
		}
		id, err := strconv.ParseUint(strings.TrimPrefix(zone.Name, numaPrefix), 10, 10)
		if err != nil || slices.ContainsFunc(order, func(e numaZone) bool { return e.id == int32(id) }) {
			return nil, fmt.Errorf("zones[%d].name: %.60q must be one of node-0 to node-1023, and come once", i, zone.Name)
		}
		order = append(order, numaZone{i, int32(id)})
	}
	if order == nil {
		return nil, errors.New("zones: none is of type Node")
	}
	slices.SortFunc(order, func(a, b numaZone) int { return cmp.Compare(a.id, b.id) })
	return order, nil
}

func (s *snapshotBuilder) addNUMANode(zones nrtv1.ZoneList, at numaZone, order []numaZone) error {
	zone := &zones[at.index]
	node := &headroomv1.NumaNode{Id: at.id}
	s.Machine.NumaNodes = append(s.Machine.NumaNodes, node)
	costs := map[string]int64{}
	for _, cost := range zone.Costs {
		costs[cost.Name] = cost.Value
	}
	for _, other := range order {
		cost, known := costs[zones[other.index].Name]
		if known {
			node.Distances = append(node.Distances, int32(cost))
		}
	}
	listed := map[string]bool{}
	for i, r := range zone.Resources {
		of := func(q resource.Quantity) int64 { return amount.Of(r.Name, q) }
		allocatable := of(r.Allocatable)
		available := of(r.Available)
		capacity := max(of(r.Capacity), allocatable)
		isMissing := r.Available.Format == ""
		outOfRange := r.Available.Sign() < 0 || available > allocatable
		invalid := isMissing || outOfRange || listed[r.Name]
		if invalid {
			return fmt.Errorf("resources[%d]: %.60q must come once, with between 0 and its allocatable available", i, r.Name)
		}
		listed[r.Name] = true
		s.allocatable[r.Name] = min(amount.Max, s.allocatable[r.Name]+allocatable)
		s.available[r.Name] = min(amount.Max, s.available[r.Name]+available)
		switch {
		case amount.IsMemory(r.Name):
			s.addMemory(node, &headroomv1.MemoryAccount{
				NumaNode:       at.id,
				Resource:       r.Name,
				TotalBytes:     capacity,
				ReservedBytes:  capacity - allocatable,
				ExclusiveBytes: allocatable - available,
				SharedBytes:    available,
			})
		case r.Name == amount.CPU && int64(s.online.Len())+capacity/amount.PerCPU <= model.MaxCPUs:
			s.addCPUs(node, int(capacity/amount.PerCPU), int(allocatable/amount.PerCPU), int(available/amount.PerCPU))
		case r.Name == amount.CPU, amount.IsExtended(r.Name) && int64(len(s.Devices))+allocatable > model.MaxDevices:
			return fmt.Errorf("resources[%d]: past the limit of %d CPUs and %d devices for one node", i, model.MaxCPUs, model.MaxDevices)
		case amount.IsExtended(r.Name):
			s.addDevices(at.id, r.Name, allocatable, available)
		}
	}
	return nil
}

func (s *snapshotBuilder) addCPUs(node *headroomv1.NumaNode, capacity, allocatable, available int) {
	ids := make([]int, capacity)
	for i := range ids {
		ids[i] = s.online.Len() + i
		s.Machine.Cores = append(s.Machine.Cores, strconv.Itoa(ids[i]))
	}
	node.Cpus = cpuset.Of(ids...).String()
	s.online = s.online.Union(cpuset.Of(ids...))
	s.free = s.free.Union(cpuset.Of(ids[:available]...))
	s.reserved = s.reserved.Union(cpuset.Of(ids[allocatable:]...))
}

// addMemory assumes that pinned memory lies on one NUMA node, as it does under single-numa-node.
func (s *snapshotBuilder) addMemory(node *headroomv1.NumaNode, account *headroomv1.MemoryAccount) {
	s.Memory = append(s.Memory, account)
	node.MemoryBytes = node.GetMemoryBytes() + account.GetTotalBytes()
	if account.GetExclusiveBytes() > 0 {
		s.Kubelet.MemoryGroups = append(s.Kubelet.MemoryGroups, &headroomv1.MemoryGroup{NumaNode: node.GetId(), Members: []int32{node.GetId()}})
	}
}

func (s *snapshotBuilder) addDevices(numa int32, name string, allocatable, available int64) {
	for i := range allocatable {
		slot := &headroomv1.DeviceSlot{
			Id:        strconv.Itoa(len(s.Devices)),
			State:     headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE,
			NumaNodes: []int32{numa},
		}
		if i < available {
			slot.State = headroomv1.DeviceState_DEVICE_STATE_FREE
		}
		s.Devices = append(s.Devices, &headroomv1.Device{
			Resource:  name,
			Id:        slot.GetId(),
			State:     slot.GetState(),
			NumaNodes: slot.GetNumaNodes(),
			Slots:     []*headroomv1.DeviceSlot{slot},
		})
	}
}

func (s *snapshotBuilder) finish(deprecated []string, attributes map[string]string) {
	s.Machine.OnlineCpus = s.online.String()
	s.Cpus = &headroomv1.CpuStates{Reserved: s.reserved.String()}
	s.Kubelet.GrantableCpus = new(s.free.String())
	fallback := deprecatedPolicies[nrtv1.TopologyManagerPolicy(cmp.Or(deprecated...))]
	// A kubelet tells exporters of allocatable CPUs and memory only under its static policies.
	managed := func(resource, static, none string) string {
		if s.allocatable[resource] > 0 {
			return static
		}
		return none
	}
	policy := cmp.Or(attributes[policyAttribute], fallback.policy)
	if policy != "" {
		s.Kubelet.Policy = &headroomv1.KubeletPolicy{
			TopologyManagerPolicy: policy,
			TopologyManagerScope:  cmp.Or(attributes[scopeAttribute], fallback.scope, "container"),
			CpuManagerPolicy:      cmp.Or(attributes[cpuPolicyAttribute], managed(amount.CPU, "static", "none")),
			MemoryManagerPolicy:   cmp.Or(attributes[memoryPolicyAttribute], managed(amount.Memory, "Static", "None")),
		}
	}
	// These totals count only when there is no Node object. No pods are known then, so only what is available is allocatable.
	if s.allocatable[amount.CPU] > 0 && s.allocatable[amount.Memory] > 0 {
		s.Kubelet.Allocatable = map[string]string{amount.Pods: strconv.Itoa(model.MaxPods)}
		for name, n := range s.available {
			s.Kubelet.Allocatable[name] = amount.Format(name, n)
		}
	}
}
