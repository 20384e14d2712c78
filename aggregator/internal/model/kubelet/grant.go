package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// grant gives the container at an index its resources in each state. The kubelet fails first for devices, then for
// CPUs, then for memory. Which devices it picks affects neither CPUs nor memory, so the states branch on that pick
// last.
func (a *admission) grant(states []managerState, index int) []managerState {
	c := a.pod.containers[index]
	states = a.filter(states, func(state *managerState) *reason.Refusal {
		for _, step := range []func(*managerState, Container) *reason.Refusal{a.checkDeviceCounts, a.grantCPUs, a.pinMemory, a.checkUnpinnedContainer} {
			if r := step(state, c); r != nil {
				return r
			}
		}
		a.spans[index] = max(a.spans[index], a.worstCaseNodes(state, c).Width())
		return nil
	})
	for _, request := range c.Extended {
		pool := a.node.pool(request.Resource)
		if pool >= 0 && request.Amount > 0 {
			states = a.grantDevices(states, index, pool, int(request.Amount))
		}
	}
	return a.filter(states, func(state *managerState) *reason.Refusal {
		if a.Explain {
			a.explainGrant(state)
		}
		return a.checkDemandedAlignment(state, c)
	})
}

// currentGrant returns the grant that is being made. No other state shares it yet.
func (state *managerState) currentGrant() *Grant { return &state.grants[len(state.grants)-1] }

func (a *admission) checkDeviceCounts(state *managerState, c Container) *reason.Refusal {
	for _, request := range c.Extended {
		i := a.node.pool(request.Resource)
		if i < 0 {
			continue
		}
		available := int64(a.pools[i].Available(state.devices[i]))
		if available < request.Amount {
			return new(exhausted(request.Resource, request.Amount, available))
		}
		if !a.node.hasHealthySlot(i) {
			return &reason.Refusal{Cause: reason.NoHealthyDevice{Resource: request.Resource}, KubeletReason: reasonUnexpected}
		}
	}
	return nil
}

func (a *admission) grantCPUs(state *managerState, c Container) *reason.Refusal {
	if c.CPUs == 0 || a.node.cpu == nil {
		return nil
	}
	manager := a.cpuManager(state)
	need := int64(c.CPUs) * amount.PerCPU
	if manager.FullCores {
		if c.CPUs%manager.Threads() != 0 {
			return &reason.Refusal{Cause: reason.PartOfCore{Millicpus: need, ThreadsPerCore: manager.Threads()}, KubeletReason: reasonSMT}
		}
		inWholeCores := manager.AvailableInFullCores(state.cpus)
		if inWholeCores < c.CPUs {
			return &reason.Refusal{
				Cause:         reason.TooFewWholeCores{},
				KubeletReason: reasonSMT,
				Resource:      amount.CPU,
				Need:          need,
				Have:          int64(inWholeCores) * amount.PerCPU,
			}
		}
	}
	available := state.cpus.Free.Len() + state.cpus.Reusable.Len()
	if available < c.CPUs {
		return new(exhausted(amount.CPU, need, int64(available)*amount.PerCPU))
	}
	grant := state.currentGrant()
	grant.CPUs, state.cpus = manager.Grant(state.cpus, c.CPUs, state.affinity.Nodes, c.Role == Init, a.steps)
	grant.Nodes |= manager.NodesOf(grant.CPUs)
	if grant.CPUs.Len() < c.CPUs {
		a.cpuManagerFault = true
	}
	return nil
}

func (a *admission) pinMemory(state *managerState, c Container) *reason.Refusal {
	if len(c.Memory) == 0 || a.node.memory == nil {
		return nil
	}
	if c.hasFractionalMemory() {
		return &reason.Refusal{Cause: c.FractionalMemory, KubeletReason: reasonUnexpected}
	}
	manager := a.memoryManager(state)
	nodes, cause := manager.Locate(state.memory, c.Memory, state.affinity, a.steps)
	if cause != nil {
		return a.explainPinningFailure(state, c, cause)
	}
	state.memory = manager.Pin(state.memory, c.Memory, nodes, c.Role == Init)
	grant := state.currentGrant()
	grant.Memory = c.Memory
	grant.MemoryNodes = nodes
	grant.Nodes |= nodes
	return nil
}

// worstCaseNodes returns the NUMA nodes that the container needs if its devices are picked as far apart as they can
// be.
func (a *admission) worstCaseNodes(state *managerState, c Container) numa.Mask {
	nodes := state.currentGrant().Nodes | a.sharedCPUNodes(c)
	for _, request := range c.Extended {
		if i := a.node.pool(request.Resource); i >= 0 {
			choice := a.pools[i].Choice(state.devices[i], int(request.Amount), state.affinity.Nodes)
			nodes = a.pools[i].Widen(nodes, choice)
		}
	}
	return nodes
}

// sharedCPUNodes returns the NUMA nodes on which a container runs if it qualifies for exclusive CPUs but this node
// grants none. It returns 0 for any other container.
func (a *admission) sharedCPUNodes(c Container) numa.Mask {
	if c.CPUs == 0 || a.node.cpu != nil {
		return 0
	}
	return a.node.layout.NodesWithCPUs()
}

// grantDevices returns a state for each way in which the kubelet could pick count devices of a pool for the container
// at an index.
func (a *admission) grantDevices(states []managerState, index, poolIndex, count int) (next []managerState) {
	pool := a.pools[poolIndex]
	isInit := a.pod.containers[index].Role == Init
	pickMatters := a.pickMatters(index, pool.Resource)
	for _, state := range states {
		first := true
		for pick := range pool.Choice(state.devices[poolIndex], count, state.affinity.Nodes).Picks() {
			if !first {
				a.varies = true
				if !pickMatters {
					break
				}
				if !slices.Contains(a.randomResources, pool.Resource) {
					a.randomResources = append(a.randomResources, pool.Resource)
				}
			}
			if len(next) == maxStates {
				a.tooManyStates = true
				return nil
			}
			first = false
			slots, devices := pool.Take(state.devices[poolIndex], pick, isInit)
			next = append(next, state.withDevices(poolIndex, devices, DeviceGrant{pool.Resource, slots}))
		}
	}
	if a.alignment != (Alignment{}) {
		return next // States with equal keys may differ in their grants, which have yet to be checked.
	}
	return distinctStates(next)
}

// withDevices returns a copy of the state in which the current container has been granted some devices.
func (state managerState) withDevices(pool int, devices device.State, granted DeviceGrant) managerState {
	state.setDevices(pool, devices)
	state.grants = slices.Clone(state.grants)
	grant := state.currentGrant()
	grant.Devices = append(slices.Clip(grant.Devices), granted)
	for _, slot := range granted.Slots {
		grant.Nodes |= slot.Nodes
	}
	return state
}

// pickMatters reports whether a later container, pod or check can tell one pick of devices from another. If nothing
// can, one pick stands for all.
func (a *admission) pickMatters(index int, resource string) bool {
	switch {
	case a.alignment != (Alignment{}):
		return true
	case a.node.topology.Policy == topology.None:
		return false
	case a.MorePodsFollow:
		return true
	case a.node.podScope:
		return false
	}
	return slices.ContainsFunc(a.pod.containers[index+1:], func(c Container) bool { return c.asksFor(resource) })
}
