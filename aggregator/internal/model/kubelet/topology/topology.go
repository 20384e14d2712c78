// Package topology predicts the NUMA nodes on which the kubelet's Topology
// Manager settles the demands of a container or pod.
package topology

import (
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Policy is a Topology Manager policy, as the kubelet spells it.
type Policy string

// The policies.
const (
	None       Policy = "none"
	BestEffort Policy = "best-effort"
	Restricted Policy = "restricted"
	SingleNUMA Policy = "single-numa-node"
)

// Affinity is where the resource managers are told to look first.
type Affinity struct {
	// Nodes is 0 when they are told nothing.
	Nodes numa.Mask
	// Preferred binds the Memory Manager to a set of ideal width.
	Preferred bool
}

// Manager is one node's Topology Manager.
type Manager struct {
	Policy Policy
	// Nodes is all of the machine's NUMA nodes.
	Nodes numa.Mask
	// Closest, if set, ranks sets of equal width before their ids do.
	Closest numa.Distances
}

// Settle returns the affinity for demands, and whether the policy admits it.
func (t Manager) Settle(demands []numa.Demand, steps *budget.Steps) (Affinity, bool) {
	if t.Policy == None {
		return Affinity{}, true
	}
	nodes := t.Nodes
	if len(demands) > 0 {
		nodes = t.preferred(demands, steps)
	}
	switch {
	case nodes == t.Nodes && t.Policy == SingleNUMA:
		return Affinity{Preferred: true}, true
	case nodes != 0:
		return Affinity{Nodes: nodes, Preferred: true}, true
	case t.Policy == BestEffort:
		return Affinity{Nodes: t.compromise(demands, steps)}, true
	}
	return Affinity{}, false
}

// preferred returns the best set that every demand prefers, or 0.
func (t Manager) preferred(demands []numa.Demand, steps *budget.Steps) numa.Mask {
	joint := numa.Demand{Among: t.Nodes}
	narrowest := 1
	widest := t.Nodes.Width()
	if t.Policy == SingleNUMA {
		widest = 1
	}
	for _, d := range demands {
		joint.Among &= d.Among
		joint.Needs = append(joint.Needs, d.Needs...)
		joint.Also = append(joint.Also, d.Also...)
		narrowest = max(narrowest, d.Ideal)
		if d.AlsoPrefers == nil {
			widest = min(widest, d.Ideal)
		}
	}
	allPrefer := func(m numa.Mask) bool {
		return !slices.ContainsFunc(demands, func(d numa.Demand) bool { return !d.Prefers(m) })
	}
	for width := narrowest; width <= widest; width++ {
		if m := t.best(joint, width, allPrefer, steps); m != 0 {
			return m
		}
	}
	return 0
}

// best returns the closest or lowest of d's sets of one width that passes, or 0.
func (t Manager) best(d numa.Demand, width int, passes func(numa.Mask) bool, steps *budget.Steps) numa.Mask {
	byDistance := t.Closest != nil && t.Policy != SingleNUMA
	var best numa.Mask
	var bestDistance int64
	consider := func(sets iter.Seq[numa.Mask], rising bool) {
		for m := range sets {
			var distance int64
			if byDistance {
				distance = t.Closest.Sum(m)
			}
			better := best == 0 || distance < bestDistance || distance == bestDistance && m < best
			if m.Width() == width && better && passes(m) {
				best = m
				bestDistance = distance
				if rising && !byDistance {
					return
				}
			}
		}
	}
	consider(d.Subsets(width, 0, steps), true)
	consider(slices.Values(d.Also), false)
	return best
}
