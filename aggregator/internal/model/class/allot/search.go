package allot

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// search tries devices one by one for the wants that a matching cannot serve,
// and leaves the rest to one.
type search struct {
	*solver
	options [][]option
	// hard is the wants to search for, and missing what each want still lacks.
	hard    []int
	missing []int64
	claimed claimed
	// kind is equal for items that differ in nothing but their use.
	kind   []int
	result []Pick
}

// search returns nil if there is no solution among the options.
func (s *solver) search(options [][]option) []Pick {
	var hard []int
	for w, list := range options {
		entangled := func(o option) bool { return !s.Stock[o.item].Plain() || o.Units > 1 }
		if slices.ContainsFunc(list, entangled) || s.distinct(w) {
			hard = append(hard, w)
		}
	}
	if hard == nil {
		picks, _ := s.match(options, s.amounts)
		return picks
	}
	// The want with the fewest ways to go fails soonest.
	slices.SortStableFunc(hard, func(a, b int) int { return len(options[a]) - len(options[b]) })
	x := &search{solver: s, options: options, hard: hard, missing: slices.Clone(s.amounts), claimed: claimed{}}
	x.findKinds()
	x.next(0)
	return x.result
}

func (s *solver) distinct(w int) bool {
	return slices.ContainsFunc(s.Wants[w].Ties, func(tie *Constraint) bool { return tie.Distinct })
}

func (x *search) findKinds() {
	traits := make([]string, len(x.Stock))
	kinds := map[string]int{}
	nested := slices.ContainsFunc(x.preferred, func(i int) bool { return x.Stock[i].Parent != nil })
	for w, list := range x.options {
		for _, o := range list {
			traits[o.item] += fmt.Sprint(w, o.portion)
			if nested || x.distinct(w) {
				traits[o.item] += fmt.Sprint(" only ", o.item)
			}
		}
	}
	x.kind = make([]int, len(x.Stock))
	for _, i := range x.preferred {
		it := &x.Stock[i]
		key := fmt.Sprintf("%s %d %d %q %p", traits[i], it.Form, it.Units, it.Rules, it.Counters)
		if _, known := kinds[key]; !known {
			kinds[key] = i
		}
		x.kind[i] = kinds[key]
	}
}

// next serves the hard wants from the nth on, and reports whether to stop.
func (x *search) next(n int) bool {
	if !x.steps.SpendMany(size(x.options)) {
		return true
	}
	rest, short := x.match(x.options, x.missing)
	if short != nil || x.outOfCounters() || x.outOfValues() {
		return false
	}
	if n < len(x.hard) {
		return x.take(n, x.options[x.hard[n]])
	}
	if picks := append(slices.Clone(x.picks), rest...); x.keepsDedicated(picks) {
		x.result = picks
	}
	return x.result != nil
}

// take tries each of some options as the nth hard want's next.
func (x *search) take(n int, options []option) bool {
	w := x.hard[n]
	if x.missing[w] == 0 {
		return x.next(n + 1)
	}
	var tried []int
	for at, o := range options {
		if !x.steps.Spend() {
			return true
		}
		it := &x.Stock[o.item]
		twin := func(i int) bool {
			return x.kind[i] == x.kind[o.item] && x.used[i].Units == x.used[o.item].Units && slices.Equal(x.used[i].Capacity, x.used[o.item].Capacity)
		}
		if o.gives > x.missing[w] || !x.open(o) || slices.ContainsFunc(tried, twin) {
			continue
		}
		claims, allowed := x.claimed.claims(&x.Wants[w], it.Device)
		if !allowed {
			continue
		}
		tried = append(tried, o.item)
		most := min(x.repeats(o), x.missing[w]/o.gives)
		if claims != nil {
			most = 1
		}
		x.claimed.set(claims, true)
		for times := most; times > 0; times-- {
			undo := x.pick(w, o, times)
			stop := x.take(n, options[at+1:]) || !x.steps.Spend()
			undo()
			if stop {
				return true
			}
		}
		x.claimed.set(claims, false)
	}
	return false
}

func (x *search) pick(w int, o option, times int64) (undo func()) {
	it := &x.Stock[o.item]
	before := x.used[o.item]
	if before.Units == 0 {
		x.ledger.Draw(it, 1)
	}
	x.used[o.item] = before.Plus(o.Use, times)
	x.picks = append(x.picks, Pick{w, o.item, class.Use{}.Plus(o.Use, times)})
	x.missing[w] -= times * o.gives
	return func() {
		x.missing[w] += times * o.gives
		x.used[o.item] = before
		x.picks = x.picks[:len(x.picks)-1]
		if before.Units == 0 {
			x.ledger.Draw(it, -1)
		}
	}
}

// outOfCounters compares the least that the wants must draw of each name of
// counter with what all counters of that name have left.
func (x *search) outOfCounters() bool {
	type pooled struct {
		pool *class.Counters
		class.Counter
	}
	needed := map[string]float64{}
	left := map[string]float64{}
	counted := map[pooled]bool{}
	for _, w := range x.hard {
		least := map[string]int64{}
		drawers := map[string]int{}
		open := 0
		for _, o := range x.options[w] {
			it := &x.Stock[o.item]
			if x.missing[w] == 0 || !x.open(o) {
				continue
			}
			open++
			if it.Form == class.Consumable {
				continue // Several wants may share its one draw.
			}
			own := map[string]int64{}
			for _, draw := range it.Draws {
				own[draw.Name] += draw.Amount
				if counter := (pooled{it.Counters, draw.Counter}); !counted[counter] {
					counted[counter] = true
					left[draw.Name] += float64(x.ledger.Left(it, draw.Counter))
				}
			}
			for name, amount := range own {
				drawers[name]++
				if drawers[name] == 1 || amount < least[name] {
					least[name] = amount
				}
			}
		}
		for name, amount := range least {
			if drawers[name] == open {
				needed[name] += float64(amount) * float64((x.missing[w]+class.One-1)/class.One)
			}
		}
	}
	const rounding = 1 + 1e-9
	for name, amount := range needed {
		if amount > left[name]*rounding {
			return true
		}
	}
	return false
}

// outOfValues reports whether a distinct tie has fewer values left than devices to find.
func (x *search) outOfValues() bool {
	needed := map[*Constraint]int{}
	values := map[*Constraint]int{}
	seen := map[claim]bool{}
	for _, w := range x.hard {
		for _, tie := range x.Wants[w].Ties {
			if !tie.Distinct || x.missing[w] == 0 {
				continue
			}
			least := int((x.missing[w] + class.One - 1) / class.One)
			for _, o := range x.options[w] {
				least = min(least, int(x.missing[w]/o.gives))
				for _, value := range tie.Values(x.Stock[o.item].Device) {
					if c := (claim{tie, value}); !seen[c] && !x.claimed[c] {
						seen[c] = true
						values[tie]++
					}
				}
			}
			needed[tie] += least
		}
	}
	for tie, n := range needed {
		if n > values[tie] {
			return true
		}
	}
	return false
}

// keepsDedicated holds a pod that takes one part of a device, such as a region,
// to that part's own resources and the common ones, not those of another region.
func (s *solver) keepsDedicated(picks []Pick) bool {
	for _, pick := range picks {
		for owner := s.Stock[pick.Item].Parent; owner != nil && owner.Parent != nil; owner = owner.Parent {
			takesOwner := slices.ContainsFunc(picks, func(p Pick) bool { return s.Stock[p.Item].Device == owner })
			takesItsLike := slices.ContainsFunc(picks, func(p Pick) bool { return s.Stock[p.Item].Resource == owner.Resource })
			if takesItsLike && !takesOwner {
				return false
			}
		}
	}
	return true
}
