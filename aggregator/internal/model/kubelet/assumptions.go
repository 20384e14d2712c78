package kubelet

import "github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"

// assumptions is a set of bits that gives a value to each fact that a node has not reported.
type assumptions uint8

const (
	// mixesGroups assumes an older Memory Manager, which pins memory across existing groups of NUMA nodes.
	mixesGroups assumptions = 1 << iota
	// evenCacheShares assumes an older CPU Manager, which aligns only whole cores by uncore cache.
	evenCacheShares
	// hiddenDevicesAreLocal assumes that unhealthy devices of unknown locality share NUMA nodes with the healthy ones.
	hiddenDevicesAreLocal

	// assumptionsLimit is one more than the largest combination of the bits above.
	assumptionsLimit
)

// These are the first minor versions of Kubernetes without the older behaviours.
const (
	groupsKeptApartSince = 32
	oddCacheSharesSince  = 34
)

// possibleAssumptions lists every set of assumptions that may be true of the node, with that of the newest kubelet
// first. minor is the kubelet's minor version, or 0 if the version is unknown.
func (n *Node) possibleAssumptions(minor int) []assumptions {
	var known, unknown assumptions
	addOlderBehaviour := func(behaviour assumptions, goneSince int) {
		if minor == 0 {
			unknown |= behaviour
		} else if minor < goneSince {
			known |= behaviour
		}
	}
	if n.memory != nil {
		addOlderBehaviour(mixesGroups, groupsKeptApartSince)
	}
	if n.cpu != nil && n.cpu.ByCache {
		addOlderBehaviour(evenCacheShares, oddCacheSharesSince)
	}
	if len(n.hiddenDevices) > 0 && n.topology.Policy != topology.None {
		unknown |= hiddenDevicesAreLocal
	}
	var possible []assumptions
	for combination := range assumptionsLimit {
		if combination&^unknown == 0 {
			possible = append(possible, known|combination)
		}
	}
	return possible
}
