package nodereport

import (
	"errors"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// validateChange checks a node's new state and its added pods. It may be stricter than validateSnapshot.
func (n *parsedNode) validateChange(a *assembly, state *nodeparts.StateReader, added []ReceivedPart) error {
	v := validator{online: n.inventory.online, resources: map[string]bool{}}
	v.cpuStates(&a.cpus, state.Volatile)
	v.memoryGroups(state.Volatile.GetKubelet())
	if !a.memoryAddsUp {
		v.fail("the states of memory do not sum to the total")
	}
	inUse := state.Volatile.GetDevices()
	if slices.ContainsFunc(inUse, func(d *headroomv1.Device) bool { return d.GetPool() == "" || len(d.GetSlots()) > 0 }) {
		v.fail("a device in use is not a DRA device")
	}
	if len(inUse) > 0 {
		v.devices(inUse)
	}
	enforced, sharedOrReserved := state.SharedCPULists()
	for _, list := range enforced {
		v.parse("containers.enforcedCpus", list)
	}
	v.onlineLists("containers.cpus", sharedOrReserved...)
	for _, part := range added {
		v.pod(part.Pod)
	}
	v.owners(n, a.managers.Slots)
	if v.fault != nil {
		return v.fault
	}
	return n.checkLimits(len(inUse), len(v.resources))
}

// owners checks that no CPU and no slot has two owners, or is both free and owned.
func (v *validator) owners(n *parsedNode, slots []kubelet.SlotState) {
	var owned cpuset.Set
	isOwned := make([]bool, len(slots))
	for _, pod := range n.pods {
		if pod.own == nil {
			continue
		}
		v.disjoint("exclusive", pod.own.exclusive, owned, "another owner's")
		v.disjoint("granted", pod.own.granted, v.grantable, "grantable")
		owned = owned.Union(pod.own.exclusive)
		for _, slot := range pod.own.slots {
			if isOwned[slot] || slots[slot] == kubelet.SlotFree {
				v.fail("a slot is free too, or is another pod's too")
			}
			isOwned[slot] = pod.Kind == nodeparts.Pod
		}
	}
	v.disjoint("exclusive", owned, v.grantable, "grantable")
}

// checkLimits checks the limits for one node. devices and resources count those that only the state names.
func (n *parsedNode) checkLimits(devices, resources int) error {
	hostContainers := 0
	resources += n.inventory.mostResources + 1
	for _, pod := range n.pods {
		resources += pod.owned().otherMemory
		if pod.Kind == nodeparts.Container {
			hostContainers++
		}
	}
	return errors.Join(
		checkLimit(n.size(), model.MaxSnapshotBytes, "bytes"),
		checkLimit(len(n.inventory.devices)+devices, model.MaxDevices, "devices"),
		checkLimit(len(n.pods)-hostContainers, model.MaxPods, "pods"),
		checkLimit(hostContainers, model.MaxHostContainers, "containers"),
		checkLimit(resources, model.MaxDefinitions, "resources"),
	)
}
