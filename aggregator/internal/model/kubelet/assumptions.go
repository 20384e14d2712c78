package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// assumptions is a set of bits that gives a value to each fact that a node has not reported.
type assumptions uint8

const (
	// mixesGroups assumes an older Memory Manager, which pins memory across existing groups of NUMA nodes.
	mixesGroups assumptions = 1 << iota
	// evenCacheShares assumes an older CPU Manager, which aligns only whole cores by uncore cache.
	evenCacheShares
	// deviceHintsOnAllNodes assumes an older Device Manager, whose hints also include the NUMA nodes that lack the resource.
	deviceHintsOnAllNodes
	// hiddenDevicesAreLocal assumes that unhealthy devices of unknown locality share NUMA nodes with the healthy ones.
	hiddenDevicesAreLocal

	// assumptionsLimit is one more than the largest combination of the bits above.
	assumptionsLimit
)

// versionDependent is the assumptions that the kubelet's version settles.
const versionDependent = mixesGroups | evenCacheShares | deviceHintsOnAllNodes

// behaviourChange says which kubelets have an older behaviour. Those before mayBeGoneFrom have it, and those from
// goneFrom on do not. A version between the two may have been given the change as a fix.
type behaviourChange struct {
	older                   assumptions
	mayBeGoneFrom, goneFrom version
	// nextMinorGoneFrom is set when the change came after the first release of the next minor version. It is the
	// first release of that minor version that surely has the change.
	nextMinorGoneFrom version
}

var (
	groupsKeptApart = behaviourChange{older: mixesGroups, mayBeGoneFrom: version{32, 0}, goneFrom: version{32, 0}}
	oddCacheShares  = behaviourChange{older: evenCacheShares, mayBeGoneFrom: version{34, 0}, goneFrom: version{34, 0}}
	narrowerHints   = behaviourChange{
		older:             deviceHintsOnAllNodes,
		mayBeGoneFrom:     version{34, 10},
		goneFrom:          version{35, 6},
		nextMinorGoneFrom: version{36, 2},
	}
)

// possibleAssumptions lists every set of assumptions that may be true of the node, with that of the newest kubelet first.
func (n *Node) possibleAssumptions(v version) []assumptions {
	var known, unknown assumptions
	consider := func(change behaviourChange) {
		switch {
		case v == version{}:
			unknown |= change.older
		case v.isBefore(change.mayBeGoneFrom):
			known |= change.older
		case v.isBefore(change.goneFrom):
			unknown |= change.older
		case v.minor == change.nextMinorGoneFrom.minor && v.isBefore(change.nextMinorGoneFrom):
			unknown |= change.older
		}
	}
	if n.memory != nil {
		consider(groupsKeptApart)
	}
	if n.cpu != nil && n.cpu.ByCache {
		consider(oddCacheShares)
	}
	if n.topology.Policy != topology.None && slices.ContainsFunc(n.pools, n.isOnSomeNUMANodesOnly) {
		consider(narrowerHints)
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

// isOnSomeNUMANodesOnly reports whether a pool has devices on some of the machine's NUMA nodes, but not on all.
func (n *Node) isOnSomeNUMANodesOnly(pool device.Pool) bool {
	return pool.HasLocality() && pool.Nodes() != n.topology.Nodes
}
