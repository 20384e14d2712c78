package topology

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// mergeBestEffort returns the best-effort policy's choice when no set is preferred by all demands. The candidates are
// the intersections of one satisfying set from each demand, so the result need not satisfy any demand. The best width
// is that of the demand that needs the most nodes. Narrower widths come next, and wider widths last.
func (t Manager) mergeBestEffort(demands []numa.Demand, steps *budget.Steps) numa.Mask {
	demands = slices.DeleteFunc(slices.Clone(demands), func(d numa.Demand) bool { return !d.Possible() })
	if len(demands) == 0 {
		return t.Nodes
	}
	candidates := numa.Demand{Candidates: t.Nodes}
	targetWidth := 0
	for _, d := range demands {
		usable := d.Candidates
		for _, m := range d.OtherSets {
			usable |= m
		}
		candidates.Candidates &= usable
		targetWidth = max(targetWidth, d.Narrowest(0, steps).Width())
	}
	if len(demands) == 1 {
		candidates = demands[0] // The demand's needs let the search skip sets, and the answer is the same.
	}
	isIntersection := func(m numa.Mask) bool { return intersectionSearch{m, steps}.exists(demands, t.Nodes, nil) }
	for rank := range t.Nodes.Width() {
		width := targetWidth - rank
		if width < 1 {
			width = rank + 1
		}
		if m := t.best(candidates, width, isIntersection, steps); m != 0 {
			return m
		}
	}
	return t.Nodes
}

// intersectionSearch looks for one satisfying set from each demand, such that the sets have exactly target in common.
type intersectionSearch struct {
	target numa.Mask
	steps  *budget.Steps
}

// exists reports whether such sets exist for the remaining demands. Each demand takes either one of its OtherSets or
// all of its Candidates, which canDrop may then shrink. common is the intersection of the sets chosen so far.
func (search intersectionSearch) exists(demands []numa.Demand, common numa.Mask, shrinkable []numa.Demand) bool {
	if !search.target.Within(common) || !search.steps.Spend() {
		return false
	}
	if len(demands) == 0 {
		return search.canDrop(neededByAll(common&^search.target, shrinkable), shrinkable)
	}
	d := demands[0]
	rest := demands[1:]
	for _, m := range d.OtherSets {
		if search.exists(rest, common&m, shrinkable) {
			return true
		}
	}
	return d.HasEnoughIn(d.Candidates) && search.exists(rest, common&d.Candidates, append(shrinkable, d))
}

// neededByAll returns the nodes that offer something to every demand. Some demand can drop any other node at no cost.
func neededByAll(nodes numa.Mask, demands []numa.Demand) numa.Mask {
	for _, d := range demands {
		var useful numa.Mask
		for _, need := range d.Needs {
			for _, local := range need.Available {
				if local.Amount > 0 && need.Amount > 0 {
					useful |= local.Nodes
				}
			}
		}
		nodes &= useful
	}
	return nodes
}

// canDrop reports whether each extra node can be dropped by some demand that then still has enough.
func (search intersectionSearch) canDrop(extra numa.Mask, demands []numa.Demand) bool {
	if extra == 0 {
		return true
	}
	node := extra.Lowest()
	for i := range demands {
		d := &demands[i]
		d.Candidates &^= node
		done := search.steps.Spend() && d.HasEnoughIn(d.Candidates) && search.canDrop(extra&^node, demands)
		d.Candidates |= node
		if done {
			return true
		}
	}
	return false
}
