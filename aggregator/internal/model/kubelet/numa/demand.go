package numa

import (
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// Lot is an amount that any set touching Nodes can use.
type Lot struct {
	Nodes  Mask
	Amount int64
}

// Need is an amount to be found among lots.
type Need struct {
	// Resource is empty for a need that only ties a set to certain nodes.
	Resource string
	Amount   int64
	Lots     []Lot
}

// In returns how much a set can use.
func (n Need) In(m Mask) (amount int64) {
	for _, lot := range n.Lots {
		if lot.Nodes.Touches(m) {
			amount += lot.Amount
		}
	}
	return amount
}

// Richest returns up to width nodes of among that together offer the most.
// Where lots span nodes it may miss a slightly richer set.
func (n Need) Richest(among Mask, width int) (richest Mask) {
	for range width {
		best := richest
		for node := range among.All() {
			if n.In(richest|One(node)) > n.In(best) {
				best = richest | One(node)
			}
		}
		richest = best
	}
	return richest
}

// atMost bounds what k nodes of among can add to a set.
func (n Need) atMost(among Mask, k int) (amount int64) {
	amounts := make([]int64, 0, MaxNodes)
	for node := range among.All() {
		amounts = append(amounts, n.In(One(node)))
	}
	slices.Sort(amounts)
	for _, a := range amounts[max(0, len(amounts)-k):] {
		amount += a
	}
	return amount
}

// Demand is the sets of NUMA nodes that could serve one resource of a
// container. The kubelet lists these as hints; described by what they must
// hold, they can be searched without visiting every set.
type Demand struct {
	// Any subset of Among that meets all Needs serves.
	Among Mask
	Needs []Need
	// Also lists other sets that serve.
	Also []Mask
	// Ideal is the width that would do if nothing were taken. Sets of that
	// width are preferred.
	Ideal int
	// AlsoPrefers, if set, prefers some wider sets too.
	AlsoPrefers func(Mask) bool
}

// Meets reports whether m holds enough for every need.
func (d Demand) Meets(m Mask) bool {
	for _, need := range d.Needs {
		if need.In(m) < need.Amount {
			return false
		}
	}
	return true
}

// Serves reports whether m is one of the demand's sets.
func (d Demand) Serves(m Mask) bool {
	return m != 0 && m.Within(d.Among) && d.Meets(m) || slices.Contains(d.Also, m)
}

// Prefers reports whether m serves and is preferred.
func (d Demand) Prefers(m Mask) bool {
	return (m.Width() == d.Ideal || d.AlsoPrefers != nil && d.AlsoPrefers(m)) && d.Serves(m)
}

// Possible reports whether any set serves.
func (d Demand) Possible() bool { return len(d.Also) > 0 || d.Serves(d.Among) }

// Subsets yields, in rising order, the subsets of Among of one width that
// contain including and meet the needs.
func (d Demand) Subsets(width int, including Mask, steps *budget.Steps) iter.Seq[Mask] {
	return func(yield func(Mask) bool) {
		if more := width - including.Width(); more >= 0 && including.Within(d.Among) {
			d.grow(including, d.Among&^including, more, steps, yield)
		}
	}
}

// grow adds more nodes to chosen, the highest first, and reports whether to go on.
func (d Demand) grow(chosen, among Mask, more int, steps *budget.Steps, yield func(Mask) bool) bool {
	if !steps.Spend() {
		return false
	}
	if more == 0 {
		return !d.Meets(chosen) || yield(chosen)
	}
	if among.Width() < more || more > 1 && !d.reachable(chosen, among, more) {
		return true
	}
	for node := range among.All() {
		if !d.grow(chosen|One(node), among&First(node), more-1, steps, yield) {
			return false
		}
	}
	return true
}

func (d Demand) reachable(chosen, among Mask, more int) bool {
	for _, need := range d.Needs {
		if need.In(chosen)+need.atMost(among, more) < need.Amount {
			return false
		}
	}
	return true
}

// Narrowest returns the narrowest and then lowest set that serves and contains
// including, or 0 if there is none.
func (d Demand) Narrowest(including Mask, steps *budget.Steps) Mask {
	best := d.narrowestSubset(including, steps)
	for _, m := range d.Also {
		if including.Within(m) && (best == 0 || m.Width() < best.Width() || m.Width() == best.Width() && m < best) {
			best = m
		}
	}
	return best
}

func (d Demand) narrowestSubset(including Mask, steps *budget.Steps) Mask {
	if !d.Meets(d.Among) {
		return 0
	}
	for width := 1; width <= d.Among.Width(); width++ {
		for m := range d.Subsets(width, including, steps) {
			return m
		}
	}
	return 0
}

// IdealWidth returns the fewest nodes of among that meet the needs, or all of
// them if they never do.
func IdealWidth(among Mask, needs []Need, steps *budget.Steps) int {
	if m := (Demand{Among: among, Needs: needs}).narrowestSubset(0, steps); m != 0 {
		return m.Width()
	}
	return among.Width()
}
