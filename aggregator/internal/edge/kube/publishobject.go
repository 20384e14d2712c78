package kube

import (
	"fmt"
	"maps"
	"slices"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// numaTotalsOf builds a node's NodeResourceTopology. It returns nil unless every amount is known,
// because the object has no way to say that an amount is unknown.
func numaTotalsOf(node *model.Node) *nrtv1.NodeResourceTopology {
	pods, allPodsKnown := node.Report.Accounted()
	s, _ := nodereport.Snapshot(node.Report) // nodereport.New encoded the snapshot, so it decodes.
	policy := s.GetKubelet().GetPolicy()
	numaNodes := s.GetMachine().GetNumaNodes()
	fullyKnown := allPodsKnown && policy != nil && len(numaNodes) > 0
	if !fullyKnown {
		return nil
	}
	object := &nrtv1.NodeResourceTopology{
		TypeMeta: metav1.TypeMeta{APIVersion: nrtv1.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   node.Name,
			Labels: map[string]string{managedByLabel: manager},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1",
				Kind:       "Node",
				Name:       node.Name,
				UID:        types.UID(node.UID),
			}},
		},
		Attributes: nrtv1.AttributeList{
			{Name: policyAttribute, Value: policy.GetTopologyManagerPolicy()},
			{Name: scopeAttribute, Value: policy.GetTopologyManagerScope()},
			{Name: cpuPolicyAttribute, Value: policy.GetCpuManagerPolicy()},
			{Name: memoryPolicyAttribute, Value: policy.GetMemoryManagerPolicy()},
			{Name: podfingerprint.Attribute, Value: model.Fingerprint(pods)},
			{Name: podfingerprint.AttributeMethod, Value: podfingerprint.MethodAll},
		},
	}
	for _, numa := range numaNodes {
		amounts, known := amountsOn(s, numa)
		if !known {
			return nil
		}
		entry := nrtv1.Zone{Name: fmt.Sprint(numaPrefix, numa.GetId()), Type: numaKind, Resources: amounts}
		for i, distance := range numa.GetDistances()[:min(len(numa.GetDistances()), len(numaNodes))] {
			entry.Costs = append(entry.Costs, nrtv1.CostInfo{Name: fmt.Sprint(numaPrefix, numaNodes[i].GetId()), Value: int64(distance)})
		}
		object.Zones = append(object.Zones, entry)
	}
	return object
}

type amounts struct{ capacity, allocatable, available int64 }

// amountsOn returns the resources of one NUMA node, and whether all of their amounts are known.
func amountsOn(s *headroomv1.NodeSnapshot, numa *headroomv1.NumaNode) (list nrtv1.ResourceInfoList, known bool) {
	parse := func(list string) cpuset.Set {
		set, _ := cpuset.Parse(list) // nodereport.New has checked every CPU list.
		return set
	}
	cpus := parse(numa.GetCpus())
	allocatable := cpus.Minus(parse(s.GetCpus().GetReserved()))
	available := allocatable
	known = true
	if s.GetKubelet().GetPolicy().GetCpuManagerPolicy() == "static" {
		available = allocatable.Intersect(parse(s.GetKubelet().GetGrantableCpus()))
		known = s.GetKubelet().GrantableCpus != nil
	}
	all := map[string]amounts{amount.CPU: {int64(cpus.Len()), int64(allocatable.Len()), int64(available.Len())}}
	for _, m := range s.GetMemory() {
		if m.GetNumaNode() == numa.GetId() {
			all[m.GetResource()] = amounts{m.GetTotalBytes(), m.GetExclusiveBytes() + m.GetSharedBytes(), m.GetSharedBytes()}
			known = known && m.GetUnknownBytes() == 0
		}
	}
	for _, d := range s.GetDevices() {
		for _, slot := range d.GetSlots() {
			if !slices.Contains(slot.GetNumaNodes(), numa.GetId()) {
				continue
			}
			a := all[d.GetResource()]
			a.capacity++
			switch slot.GetState() {
			case headroomv1.DeviceState_DEVICE_STATE_FREE:
				a.allocatable++
				a.available++
			case headroomv1.DeviceState_DEVICE_STATE_UNKNOWN:
				known = false
			case headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
			default:
				a.allocatable++
			}
			all[d.GetResource()] = a
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		quantity := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
		a := all[name]
		list = append(list, nrtv1.ResourceInfo{
			Name:        name,
			Capacity:    quantity(a.capacity),
			Allocatable: quantity(a.allocatable),
			Available:   quantity(a.available),
		})
	}
	return list, known
}
