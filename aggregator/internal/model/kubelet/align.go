package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// align runs the Topology Manager for one container, or for the whole pod under the pod scope. It stores the chosen
// affinity in the state.
func (a *admission) align(state *managerState, c Container) *reason.Refusal {
	if a.node.topology.Policy == topology.None {
		return nil
	}
	demands := a.demands(state, c)
	affinity, admits := a.node.topology.Merge(demands, a.steps)
	state.affinity = affinity
	if a.Explain {
		a.explainAlignment(state, c, demands, admits)
	}
	if admits {
		return nil
	}
	r := a.explainMisalignment(state, demands)
	r.KubeletReason = ReasonTopology
	return &r
}

// demands returns what the CPU, Device and Memory Managers each ask of the Topology Manager for a container.
func (a *admission) demands(state *managerState, c Container) (demands []numa.Demand) {
	if a.node.grantsCPUs(&c) {
		demands = append(demands, a.node.cpu.Demand(state.cpus, c.CPUs, a.steps))
	}
	for _, request := range c.Extended {
		i := a.node.pool(request.Resource)
		if i < 0 || !a.pools[i].HasLocality() {
			continue
		}
		hidden := 0
		if state.assumptions&hiddenDevicesAreLocal != 0 {
			hidden = a.node.hiddenDevices[request.Resource]
		}
		demand := a.pools[i].Demand(state.devices[i], int(request.Amount), hidden, a.hintedNodes(state, a.pools[i]), a.steps)
		demands = append(demands, demand)
	}
	if a.node.pinsMemory(&c) && !c.hasFractionalMemory() {
		// Memory that fits nowhere states no demand, and fails later when it is pinned. Otherwise each type of memory
		// states the same demand, so that each type counts in a best-effort merge.
		demand := a.node.memory.Demand(state.memory, c.Memory, a.steps)
		if demand.Possible() {
			demands = append(demands, slices.Repeat([]numa.Demand{demand}, len(c.Memory))...)
		}
	}
	return demands
}

// hintedNodes returns the NUMA nodes that the Device Manager's hints for a pool may include.
func (a *admission) hintedNodes(state *managerState, pool device.Pool) numa.Mask {
	hasHiddenElsewhere := a.node.hiddenDevices[pool.Resource] > 0 && state.assumptions&hiddenDevicesAreLocal == 0
	if state.assumptions&deviceHintsOnAllNodes != 0 || hasHiddenElsewhere {
		return a.node.topology.Nodes
	}
	return pool.Nodes()
}
