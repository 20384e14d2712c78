package numa

import (
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// LocalAmount is an amount of a resource that is local to some NUMA nodes. Any set that overlaps Nodes can use all of
// it.
type LocalAmount struct {
	Nodes  Mask
	Amount int64
}

// Need is an amount of one resource that a set of NUMA nodes must offer.
type Need struct {
	// Resource is empty for a need that only forces a set to include certain NUMA nodes.
	Resource  string
	Amount    int64
	Available []LocalAmount
}

// In returns how much of the resource a set of NUMA nodes can use.
func (n Need) In(m Mask) (amount int64) {
	for _, local := range n.Available {
		if local.Nodes.Overlaps(m) {
			amount += local.Amount
		}
	}
	return amount
}

// BestNodes returns up to width candidates that together offer the most. It chooses greedily, so it may miss a
// slightly better set when an amount is local to several nodes.
func (n Need) BestNodes(candidates Mask, width int) (chosen Mask) {
	for range width {
		best := chosen
		for node := range candidates.All() {
			if n.In(chosen|One(node)) > n.In(best) {
				best = chosen | One(node)
			}
		}
		chosen = best
	}
	return chosen
}

// upperBound returns an amount that no k of the candidates can exceed together.
func (n Need) upperBound(candidates Mask, k int) (amount int64) {
	amounts := make([]int64, 0, MaxNodes)
	for node := range candidates.All() {
		amounts = append(amounts, n.In(One(node)))
	}
	slices.Sort(amounts)
	for _, a := range amounts[max(0, len(amounts)-k):] {
		amount += a
	}
	return amount
}

// Demand describes the sets of NUMA nodes that could serve one resource of a container. The kubelet lists those sets
// as topology hints. A Demand says instead what a set must offer, so that a search need not visit every set.
type Demand struct {
	// Any subset of Candidates that has enough for all Needs satisfies the demand.
	Candidates Mask
	Needs      []Need
	// OtherSets lists further sets that satisfy the demand.
	OtherSets []Mask
	// PreferredWidth is the number of NUMA nodes that would be enough on the empty machine. Sets of that width are
	// preferred.
	PreferredWidth int
	// AlsoPrefers reports whether a set of another width is preferred too. It may be nil.
	AlsoPrefers func(Mask) bool
}

// HasEnoughIn reports whether the NUMA nodes m offer enough for every need.
func (d Demand) HasEnoughIn(m Mask) bool {
	for _, need := range d.Needs {
		if need.In(m) < need.Amount {
			return false
		}
	}
	return true
}

// IsSatisfiedBy reports whether m is one of the demand's sets.
func (d Demand) IsSatisfiedBy(m Mask) bool {
	isCandidate := m != 0 && m.Within(d.Candidates)
	if isCandidate && d.HasEnoughIn(m) {
		return true
	}
	return slices.Contains(d.OtherSets, m)
}

// Prefers reports whether m satisfies the demand and is a preferred set.
func (d Demand) Prefers(m Mask) bool {
	preferred := m.Width() == d.PreferredWidth
	if !preferred && d.AlsoPrefers != nil {
		preferred = d.AlsoPrefers(m)
	}
	return preferred && d.IsSatisfiedBy(m)
}

// Possible reports whether any set satisfies the demand.
func (d Demand) Possible() bool { return len(d.OtherSets) > 0 || d.IsSatisfiedBy(d.Candidates) }

// Subsets yields, in rising order, the subsets of Candidates that have a given width, contain including, and have
// enough for every need.
func (d Demand) Subsets(width int, including Mask, steps *budget.Steps) iter.Seq[Mask] {
	return func(yield func(Mask) bool) {
		more := width - including.Width()
		if more >= 0 && including.Within(d.Candidates) {
			d.extend(including, d.Candidates&^including, more, steps, yield)
		}
	}
}

// extend yields each set with enough for every need that consists of chosen and so many more candidates. It chooses
// the highest node first, and reports whether the search should go on.
func (d Demand) extend(chosen, candidates Mask, more int, steps *budget.Steps, yield func(Mask) bool) bool {
	if !steps.Spend() {
		return false
	}
	if more == 0 {
		if !d.HasEnoughIn(chosen) {
			return true
		}
		return yield(chosen)
	}
	if candidates.Width() < more {
		return true
	}
	if more > 1 && !d.canStillSatisfy(chosen, candidates, more) {
		return true
	}
	for node := range candidates.All() {
		lower := candidates & First(node)
		if !d.extend(chosen|One(node), lower, more-1, steps, yield) {
			return false
		}
	}
	return true
}

// canStillSatisfy reports whether adding some more candidates to chosen could give enough for every need.
func (d Demand) canStillSatisfy(chosen, candidates Mask, more int) bool {
	for _, need := range d.Needs {
		if need.In(chosen)+need.upperBound(candidates, more) < need.Amount {
			return false
		}
	}
	return true
}

// Narrowest returns the narrowest set that satisfies the demand and contains including, or 0 if there is none. Of
// several equally narrow sets, it returns the lowest.
func (d Demand) Narrowest(including Mask, steps *budget.Steps) Mask {
	best := d.narrowestSubset(including, steps)
	for _, m := range d.OtherSets {
		if !including.Within(m) {
			continue
		}
		narrower := m.Width() < best.Width()
		lower := m.Width() == best.Width() && m < best
		if best == 0 || narrower || lower {
			best = m
		}
	}
	return best
}

func (d Demand) narrowestSubset(including Mask, steps *budget.Steps) Mask {
	if !d.HasEnoughIn(d.Candidates) {
		return 0
	}
	for width := 1; width <= d.Candidates.Width(); width++ {
		for m := range d.Subsets(width, including, steps) {
			return m
		}
	}
	return 0
}

// FewestNodes returns the smallest number of candidates that have enough for the needs. If all candidates together
// have too little, it returns their number.
func FewestNodes(candidates Mask, needs []Need, steps *budget.Steps) int {
	d := Demand{Candidates: candidates, Needs: needs}
	narrowest := d.narrowestSubset(0, steps)
	if narrowest == 0 {
		return candidates.Width()
	}
	return narrowest.Width()
}
