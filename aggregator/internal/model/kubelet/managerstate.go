package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// managerState is one state that the CPU, Memory and Device Managers may be in. It is copied by value, so its slices
// are replaced and never changed.
type managerState struct {
	assumptions assumptions
	cpus        cpu.State
	memory      memory.State
	// devices has a state for each of the pools.
	devices []device.State

	remainingChanges
	podProgress
}

// podProgress is what the pod being admitted has been granted so far in one state.
type podProgress struct {
	affinity topology.Affinity
	// commonNodes is the NUMA nodes, and root the PCIe root, that all of the pod's grants
	// have in common. Both are tracked only when the request demands that alignment.
	commonNodes numa.Mask
	root        string
	// unlocatedResource names a granted resource whose NUMA node or PCIe root is unknown, although the request demands
	// that alignment.
	unlocatedResource string

	// wholePod is zero unless the pod was granted CPUs and memory at once. The containers' grants are then parts of it.
	wholePod Grant
	grants   []Grant
	steps    []reason.Step
}

func (state *managerState) setDevices(pool int, s device.State) {
	state.devices = slices.Clone(state.devices)
	state.devices[pool] = s
}

// distinctStates removes each state that would treat later pods exactly as an earlier state in the list does.
func distinctStates(states []managerState) []managerState {
	if len(states) < 2 {
		return states
	}
	seen := make(map[string]bool, len(states))
	return slices.DeleteFunc(states, func(state managerState) bool {
		key := state.key()
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// key returns a string that is equal for two states that would treat all later containers and pods alike.
func (state *managerState) key() string {
	s := &keyBuilder{make([]byte, 0, 256)}
	numbers(s, []numa.Mask{numa.Mask(state.assumptions), state.affinity.Nodes, state.commonNodes, state.memory.InitOnly, state.pinned})
	s.flags(state.affinity.Preferred)
	s.text(state.root)
	s.text(state.unlocatedResource)
	s.sets(state.cpus.Free, state.cpus.Reusable)
	for _, free := range state.memory.Free {
		numbers(s, free)
	}
	numbers(s, state.memory.Groups)
	s.blocks(state.memory.Reusable)
	for _, pool := range state.devices {
		for _, use := range pool {
			numbers(s, []int{use.Allocated, use.Reusable})
		}
	}
	numbers(s, state.waiting)
	for _, r := range state.releases {
		s.text(r.key)
	}
	return string(s.bytes)
}
