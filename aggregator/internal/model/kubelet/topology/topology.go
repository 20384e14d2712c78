// Package topology predicts the NUMA nodes that the kubelet's Topology Manager chooses for a container or pod.
package topology

import (
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Policy is a Topology Manager policy, as the kubelet spells it.
type Policy string

// These are the Topology Manager's policies.
const (
	None       Policy = "none"
	BestEffort Policy = "best-effort"
	Restricted Policy = "restricted"
	SingleNUMA Policy = "single-numa-node"
)

// Affinity is the NUMA nodes on which the resource managers are told to allocate first.
type Affinity struct {
	// Nodes is 0 when the resource managers are given no affinity.
	Nodes numa.Mask
	// Preferred is set for a preferred set, which limits the Memory Manager to a set of its preferred width.
	Preferred bool
}

// Manager is one node's Topology Manager.
type Manager struct {
	Policy Policy
	// Nodes is all of the machine's NUMA nodes.
	Nodes numa.Mask
	// Closest is set under prefer-closest-numa-nodes. Distance then ranks sets of equal width before their ids do.
	Closest numa.Distances
}

// Merge returns the affinity that the policy chooses for some demands, and whether the policy admits them.
func (t Manager) Merge(demands []numa.Demand, steps *budget.Steps) (Affinity, bool) {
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
		return Affinity{Nodes: t.mergeBestEffort(demands, steps)}, true
	}
	return Affinity{}, false
}

// preferred returns the best set that every demand prefers, or 0.
func (t Manager) preferred(demands []numa.Demand, steps *budget.Steps) numa.Mask {
	joint := numa.Demand{Candidates: t.Nodes}
	narrowest := 1
	widest := t.Nodes.Width()
	if t.Policy == SingleNUMA {
		widest = 1
	}
	for _, d := range demands {
		joint.Candidates &= d.Candidates
		joint.Needs = append(joint.Needs, d.Needs...)
		joint.OtherSets = append(joint.OtherSets, d.OtherSets...)
		narrowest = max(narrowest, d.PreferredWidth)
		if d.AlsoPrefers == nil {
			widest = min(widest, d.PreferredWidth)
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

// best returns the closest, or else the lowest, of d's sets that has a given width and passes a test. It returns 0 if
// there is none.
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
			lower := distance == bestDistance && m < best
			better := best == 0 || distance < bestDistance || lower
			if m.Width() != width || !better {
				continue
			}
			if !passes(m) {
				continue
			}
			best = m
			bestDistance = distance
			if rising && !byDistance {
				return // Every later set is higher.
			}
		}
	}
	consider(d.Subsets(width, 0, steps), true)
	consider(slices.Values(d.OtherSets), false)
	return best
}
