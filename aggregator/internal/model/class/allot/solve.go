package allot

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Problem is a pod's wants and the devices that may serve them.
type Problem struct {
	Stock  class.Inventory
	Wants  []DeviceRequest
	Census *class.DeviceCounts
	// Reaches says which Far items the node can use.
	Reaches func(*class.Device) bool
	// Hopeful also counts on devices of unknown state or attributes.
	Hopeful bool
	// Loss, if set, orders equally prized devices by what it costs to take a share of each.
	Loss func(it *class.Item, share int64) float64
}

// Pick is what one want takes of one item, both by index.
type Pick struct {
	Want, Item int
	class.Use
}

// Shortage is why there is no solution.
type Shortage struct {
	// Want is short: it needs so much and could have only Have, beside Rivals
	// that want the same devices. It is -1 when numbers alone do not explain it.
	Want       int
	Need, Have int64
	Rivals     []int
}

// Solution has Picks or a Shortage.
type Solution struct {
	Picks    []Pick
	Shortage *Shortage
	// Doubtful says that a Hopeful problem would have had more devices to choose from.
	Doubtful bool
	// Failed is a free item on which a want's CEL fails, and FailedWant that want.
	Failed     *class.Item
	FailedWant int
}

// option is an item that a want could take from.
type option struct {
	item int
	portion
}

// solver holds a problem's state while choices are tried and taken back.
type solver struct {
	Problem
	steps  *budget.Steps
	ledger *class.Ledger
	used   []class.Use
	// amounts has All resolved. preferred is the items from least to most prized, and rank their places in it.
	amounts         []int64
	preferred, rank []int
	picks           []Pick
}

// Solve takes the least scarce devices that serve every want. A Shortage is
// proven only if steps is not exhausted; a solution is valid in any case.
func Solve(p Problem, steps *budget.Steps) Solution {
	s := &solver{
		Problem: p,
		steps:   steps,
		ledger:  class.NewLedger(p.Stock),
		used:    make([]class.Use, len(p.Stock)),
	}
	for i := range p.Stock {
		s.used[i] = p.Stock[i].Used
	}
	var solution Solution
	options := s.findOptions(&solution)
	if solution.Shortage != nil {
		return solution
	}
	s.rankItems(options)
	_, solution.Shortage = s.match(options, s.amounts)
	if solution.Shortage != nil {
		return solution
	}
	solution.Picks = s.bestOverTies(options)
	if solution.Picks == nil {
		solution.Shortage = &Shortage{Want: -1}
	}
	slices.SortFunc(solution.Picks, func(a, b Pick) int { return cmp.Or(a.Want-b.Want, a.Item-b.Item) })
	return solution
}

func (s *solver) findOptions(solution *Solution) [][]option {
	options := make([][]option, len(s.Wants))
	s.amounts = make([]int64, len(s.Wants))
	for w := range s.Wants {
		want := &s.Wants[w]
		amount := want.Amount
		matching := int64(0)
		most := int64(0)
		if want.All {
			amount = class.One
		}
		for i := range s.Stock {
			it := &s.Stock[i]
			full := !it.HasRoom()
			if full && !want.All {
				continue
			}
			match := want.Match(it)
			if match == class.No || it.MultiNode && !s.Reaches(it.Device) {
				continue
			}
			if match == class.Failed {
				solution.Failed = it
				solution.FailedWant = w
				continue
			}
			matching++
			if it.Form == class.Whole || it.Form == class.Many {
				matching += it.Units - 1
			}
			if full || it.Tainted(want.Tolerations) || s.ledger.Blocks(it, it.Used) {
				continue
			}
			if (match == class.Unsure || it.Status == class.Unknown) && !s.Hopeful {
				solution.Doubtful = true
			} else if p, ok := want.portionOf(it.Device, amount); ok && it.Fits(it.Used, p.Use) {
				options[w] = append(options[w], option{i, p})
			} else if left := it.Size() - it.Share(it.Used); left < amount && (amount < class.One || it.Form == class.Amount) {
				most = max(most, left)
			}
		}
		s.amounts[w] = amount
		if want.All {
			s.amounts[w] = max(1, min(matching, class.MaxAmount/class.One)) * class.One
		}
		if options[w] == nil && solution.Shortage == nil {
			solution.Shortage = &Shortage{Want: w, Need: s.amounts[w], Have: most}
		}
	}
	return options
}

// rankItems puts near before far, common before scarce, small before large,
// and of equals the least Loss and then the fullest first, which keeps the others whole.
func (s *solver) rankItems(options [][]option) {
	s.rank = make([]int, len(s.Stock))
	scarcity := make([]float64, len(s.Stock))
	loss := make([]float64, len(s.Stock))
	for _, list := range options {
		for _, o := range list {
			if s.rank[o.item] == 0 {
				s.rank[o.item] = 1
				scarcity[o.item] = s.Census.Scarcity(&s.Stock[o.item])
				s.preferred = append(s.preferred, o.item)
				if it := &s.Stock[o.item]; s.Loss != nil {
					loss[o.item] = s.Loss(it, it.Share(o.Use))
				}
			}
		}
	}
	slices.SortFunc(s.preferred, func(i, j int) int {
		a := &s.Stock[i]
		b := &s.Stock[j]
		if order := cmp.Or(falseFirst(a.MultiNode, b.MultiNode), cmp.Compare(scarcity[i], scarcity[j]), cmp.Compare(a.MemoryBytes, b.MemoryBytes), cmp.Compare(loss[i], loss[j])); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Size()-a.Share(a.Used), b.Size()-b.Share(b.Used)), slices.Compare(a.NUMA, b.NUMA), cmp.Compare(a.Resource, b.Resource), i-j)
	})
	for place, i := range s.preferred {
		s.rank[i] = place
	}
	for _, list := range options {
		slices.SortFunc(list, func(a, b option) int { return s.rank[a.item] - s.rank[b.item] })
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// Cost is how prized some picks are.
type Cost struct {
	Scarcity    float64
	MemoryBytes int64
}

// Compare puts the cheaper first.
func (c Cost) Compare(other Cost) int {
	return cmp.Or(cmp.Compare(c.Scarcity, other.Scarcity), cmp.Compare(c.MemoryBytes, other.MemoryBytes))
}

// Cost counts each device that is picked once for every pick, or a Many's once for every unit.
func (p *Problem) Cost(picks []Pick) (c Cost) {
	const precision = 1e6 // Sums in another order must still be equal.
	var scarcity int64
	for _, pick := range picks {
		it := &p.Stock[pick.Item]
		times := int64(1)
		if it.Opaque {
			times = pick.Units
		}
		scarcity += times * int64(p.Census.Scarcity(it)*precision)
		c.MemoryBytes += it.MemoryBytes
	}
	c.Scarcity = float64(scarcity) / precision
	return c
}
