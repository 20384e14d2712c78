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

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The names that a NodeResourceTopology uses. The last two are our own.
const (
	numaKind   = "Node"
	numaPrefix = "node-"

	policyAttribute       = "topologyManagerPolicy"
	scopeAttribute        = "topologyManagerScope"
	cpuPolicyAttribute    = "cpuManagerPolicy"
	memoryPolicyAttribute = "memoryManagerPolicy"
)

// olderPolicies has the policy and scope of each value of the field that the attributes replace.
var olderPolicies = map[nrtv1.TopologyManagerPolicy][2]string{
	nrtv1.SingleNUMANodeContainerLevel: {"single-numa-node", "container"}, nrtv1.SingleNUMANodePodLevel: {"single-numa-node", "pod"},
	nrtv1.Restricted: {"restricted"}, nrtv1.RestrictedContainerLevel: {"restricted", "container"}, nrtv1.RestrictedPodLevel: {"restricted", "pod"},
	nrtv1.BestEffort: {"best-effort"}, nrtv1.BestEffortContainerLevel: {"best-effort", "container"}, nrtv1.BestEffortPodLevel: {"best-effort", "pod"},
	nrtv1.None: {"none"},
}

// standIn makes up a snapshot that has the amounts of a NodeResourceTopology.
type standIn struct {
	*headroomv1.NodeSnapshot
	online, reserved, free cpuset.Set
	// allocatable and available are sums over the NUMA nodes.
	allocatable, available amount.Map
}

// numaTotals converts a NodeResourceTopology. Its errors begin with the field.
func numaTotals(object *nrtv1.NodeResourceTopology) (*model.NUMATotals, error) {
	s := standIn{
		allocatable: amount.Map{},
		available:   amount.Map{},
		NodeSnapshot: &headroomv1.NodeSnapshot{
			Name:    object.Name,
			Machine: &headroomv1.Machine{},
			Kubelet: &headroomv1.Kubelet{PodsKnown: true},
		},
	}
	order, err := numaOrder(object.Zones)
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
	return model.NewNUMATotals(s.NodeSnapshot, &headroomv1.PodFingerprint{
		Value: cmp.Or(attributes[podfingerprint.Attribute], object.Annotations[podfingerprint.Annotation]), Method: attributes[podfingerprint.AttributeMethod],
	})
}

type numaEntry struct {
	index int
	id    int32
}

func numaOrder(entries nrtv1.ZoneList) (order []numaEntry, _ error) {
	for i, entry := range entries {
		if entry.Type != numaKind {
			continue
		}
		id, err := strconv.ParseUint(strings.TrimPrefix(entry.Name, numaPrefix), 10, 10)
		if err != nil || slices.ContainsFunc(order, func(e numaEntry) bool { return e.id == int32(id) }) {
			return nil, fmt.Errorf("zones[%d].name: %.60q must be one of node-0 to node-1023, and come once", i, entry.Name)
		}
		order = append(order, numaEntry{i, int32(id)})
	}
	if order == nil {
		return nil, errors.New("zones: none is of type Node")
	}
	slices.SortFunc(order, func(a, b numaEntry) int { return cmp.Compare(a.id, b.id) })
	return order, nil
}

func (s *standIn) addNUMANode(entries nrtv1.ZoneList, at numaEntry, order []numaEntry) error {
	entry := &entries[at.index]
	node := &headroomv1.NumaNode{Id: at.id}
	s.Machine.NumaNodes = append(s.Machine.NumaNodes, node)
	costs := map[string]int64{}
	for _, cost := range entry.Costs {
		costs[cost.Name] = cost.Value
	}
	for _, other := range order {
		if cost, known := costs[entries[other.index].Name]; known {
			node.Distances = append(node.Distances, int32(cost))
		}
	}
	listed := map[string]bool{}
	for i, r := range entry.Resources {
		of := func(q resource.Quantity) int64 { return amount.Of(r.Name, q) }
		allocatable := of(r.Allocatable)
		available := of(r.Available)
		capacity := max(of(r.Capacity), allocatable)
		if r.Available.Format == "" || r.Available.Sign() < 0 || available > allocatable || listed[r.Name] {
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

func (s *standIn) addCPUs(node *headroomv1.NumaNode, capacity, allocatable, available int) {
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

// addMemory takes what is pinned to lie on one NUMA node, as it does under single-numa-node.
func (s *standIn) addMemory(node *headroomv1.NumaNode, account *headroomv1.MemoryAccount) {
	s.Memory = append(s.Memory, account)
	node.MemoryBytes = node.GetMemoryBytes() + account.GetTotalBytes()
	if account.GetExclusiveBytes() > 0 {
		s.Kubelet.MemoryGroups = append(s.Kubelet.MemoryGroups, &headroomv1.MemoryGroup{NumaNode: node.GetId(), Members: []int32{node.GetId()}})
	}
}

func (s *standIn) addDevices(numa int32, name string, allocatable, available int64) {
	for i := range allocatable {
		slot := &headroomv1.DeviceSlot{Id: strconv.Itoa(len(s.Devices)), State: headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE, NumaNodes: []int32{numa}}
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

func (s *standIn) finish(older []string, attributes map[string]string) {
	s.Machine.OnlineCpus = s.online.String()
	s.Cpus = &headroomv1.CpuStates{Reserved: s.reserved.String()}
	s.Kubelet.GrantableCpus = new(s.free.String())
	fallback := olderPolicies[nrtv1.TopologyManagerPolicy(cmp.Or(older...))]
	// A kubelet tells exporters of allocatable CPUs and memory only under its static policies.
	managed := func(resource, static, none string) string {
		if s.allocatable[resource] > 0 {
			return static
		}
		return none
	}
	if policy := cmp.Or(attributes[policyAttribute], fallback[0]); policy != "" {
		s.Kubelet.Policy = &headroomv1.KubeletPolicy{
			TopologyManagerPolicy: policy,
			TopologyManagerScope:  cmp.Or(attributes[scopeAttribute], fallback[1], "container"),
			CpuManagerPolicy:      cmp.Or(attributes[cpuPolicyAttribute], managed(amount.CPU, "static", "none")),
			MemoryManagerPolicy:   cmp.Or(attributes[memoryPolicyAttribute], managed(amount.Memory, "Static", "None")),
		}
	}
	// These count only without a Node object, and then no pod is known to have the rest.
	if s.allocatable[amount.CPU] > 0 && s.allocatable[amount.Memory] > 0 {
		s.Kubelet.Allocatable = map[string]string{amount.Pods: strconv.Itoa(model.MaxPods)}
		for name, n := range s.available {
			s.Kubelet.Allocatable[name] = amount.Format(name, n)
		}
	}
}
