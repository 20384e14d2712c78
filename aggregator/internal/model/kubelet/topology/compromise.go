package topology

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// compromise is the best-effort answer when no set is preferred by all. Its
// candidates are the overlaps of one serving set per demand, so the winner
// need not serve any demand. The most wanted width is that of the demand which
// needs the most nodes, then ever narrower ones, then ever wider ones.
func (t Manager) compromise(demands []numa.Demand, steps *budget.Steps) numa.Mask {
	demands = slices.DeleteFunc(slices.Clone(demands), func(d numa.Demand) bool { return !d.Possible() })
	if len(demands) == 0 {
		return t.Nodes
	}
	candidates := numa.Demand{Among: t.Nodes}
	wanted := 0
	for _, d := range demands {
		reach := d.Among
		for _, m := range d.Also {
			reach |= m
		}
		candidates.Among &= reach
		wanted = max(wanted, d.Narrowest(0, steps).Width())
	}
	if len(demands) == 1 {
		candidates = demands[0] // The same answer, from a search that can prune.
	}
	isOverlap := func(m numa.Mask) bool { return overlap{m, steps}.of(demands, t.Nodes, nil) }
	for rank := range t.Nodes.Width() {
		width := wanted - rank
		if width < 1 {
			width = rank + 1
		}
		if m := t.best(candidates, width, isOverlap, steps); m != 0 {
			return m
		}
	}
	return t.Nodes
}

// overlap searches for serving sets that have exactly target in common.
type overlap struct {
	target numa.Mask
	steps  *budget.Steps
}

// of gives each demand either one of its listed sets or all of Among, which
// shed may then narrow. common is what the choices so far share.
func (o overlap) of(demands []numa.Demand, common numa.Mask, narrowable []numa.Demand) bool {
	if !o.target.Within(common) || !o.steps.Spend() {
		return false
	}
	if len(demands) == 0 {
		return o.shed(neededByAll(common&^o.target, narrowable), narrowable)
	}
	d := demands[0]
	rest := demands[1:]
	for _, m := range d.Also {
		if o.of(rest, common&m, narrowable) {
			return true
		}
	}
	return d.Meets(d.Among) && o.of(rest, common&d.Among, append(narrowable, d))
}

// neededByAll drops the nodes that some demand can give up at no cost.
func neededByAll(nodes numa.Mask, demands []numa.Demand) numa.Mask {
	for _, d := range demands {
		var useful numa.Mask
		for _, need := range d.Needs {
			for _, lot := range need.Lots {
				if lot.Amount > 0 && need.Amount > 0 {
					useful |= lot.Nodes
				}
			}
		}
		nodes &= useful
	}
	return nodes
}

// shed reports whether each extra node can be given up by some demand.
func (o overlap) shed(extra numa.Mask, demands []numa.Demand) bool {
	if extra == 0 {
		return true
	}
	node := extra.Lowest()
	for i := range demands {
		d := &demands[i]
		d.Among &^= node
		done := o.steps.Spend() && d.Meets(d.Among) && o.shed(extra&^node, demands)
		d.Among |= node
		if done {
			return true
		}
	}
	return false
}
