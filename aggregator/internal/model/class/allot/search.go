package allot

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// deviceSearch tries devices one by one for the requests that a matching cannot serve, and leaves the other requests
// to a matching.
type deviceSearch struct {
	*solver
	options [][]option
	// searched lists the requests to search for.
	searched []int
	// missing is the amount that each request still lacks.
	missing    []int64
	usedValues usedValues
	// kind is equal for items that differ in nothing but how much of them is used.
	kind   []int
	result []Pick
}

// search returns picks that serve every request from the options, or nil if there are none.
func (s *solver) search(options [][]option) []Pick {
	var searched []int
	for r, list := range options {
		needsSearch := func(o option) bool { return !s.Inventory[o.item].Plain() || o.Units > 1 }
		if slices.ContainsFunc(list, needsSearch) || s.hasDistinctConstraint(r) {
			searched = append(searched, r)
		}
	}
	if searched == nil {
		picks, _ := s.match(options, s.amounts)
		return picks
	}
	// The request with the fewest options comes first, because it fails soonest.
	slices.SortStableFunc(searched, func(a, b int) int { return len(options[a]) - len(options[b]) })
	ds := &deviceSearch{
		solver:     s,
		options:    options,
		searched:   searched,
		missing:    slices.Clone(s.amounts),
		usedValues: usedValues{},
	}
	ds.findKinds()
	ds.serveFrom(0)
	return ds.result
}

func (s *solver) hasDistinctConstraint(r int) bool {
	return slices.ContainsFunc(s.Requests[r].Constraints, func(constraint *Constraint) bool { return constraint.Distinct })
}

// findKinds groups the items that are interchangeable, so that the search tries only one item of each group.
func (ds *deviceSearch) findKinds() {
	traits := make([]string, len(ds.Inventory))
	kinds := map[string]int{}
	nested := slices.ContainsFunc(ds.preferred, func(i int) bool { return ds.Inventory[i].Parent != nil })
	for r, list := range ds.options {
		for _, o := range list {
			traits[o.item] += fmt.Sprint(r, o.smallestUse)
			if nested || ds.hasDistinctConstraint(r) {
				traits[o.item] += fmt.Sprint(" only ", o.item)
			}
		}
	}
	ds.kind = make([]int, len(ds.Inventory))
	for _, i := range ds.preferred {
		device := &ds.Inventory[i]
		key := fmt.Sprintf("%s %d %d %q %p", traits[i], device.Form, device.Units, device.Rules, device.Counters)
		if _, known := kinds[key]; !known {
			kinds[key] = i
		}
		ds.kind[i] = kinds[key]
	}
}

// serveFrom serves the searched requests from the nth on, and then all others. It reports whether the search should
// stop.
func (ds *deviceSearch) serveFrom(n int) bool {
	if !ds.steps.SpendMany(optionCount(ds.options)) {
		return true
	}
	rest, short := ds.match(ds.options, ds.missing)
	if short != nil {
		return false
	}
	if ds.outOfCounters() || ds.outOfValues() {
		return false
	}
	if n < len(ds.searched) {
		return ds.tryOptions(n, ds.options[ds.searched[n]])
	}
	picks := append(slices.Clone(ds.picks), rest...)
	if ds.respectsParents(picks) {
		ds.result = picks
	}
	return ds.result != nil
}

// tryOptions tries each of some options as the next pick of the nth searched request. It reports whether the search
// should stop.
func (ds *deviceSearch) tryOptions(n int, options []option) bool {
	r := ds.searched[n]
	if ds.missing[r] == 0 {
		return ds.serveFrom(n + 1)
	}
	var tried []int
	for at, o := range options {
		if !ds.steps.Spend() {
			return true
		}
		if o.serves > ds.missing[r] || !ds.canTake(o) {
			continue
		}
		if slices.ContainsFunc(tried, func(other int) bool { return ds.interchangeable(other, o.item) }) {
			continue
		}
		values, allowed := ds.usedValues.valuesToUse(&ds.Requests[r], ds.Inventory[o.item].Device)
		if !allowed {
			continue
		}
		tried = append(tried, o.item)
		most := min(ds.maxRepeats(o), ds.missing[r]/o.serves)
		if values != nil {
			most = 1
		}
		ds.usedValues.set(values, true)
		for times := most; times > 0; times-- {
			undo := ds.pick(r, o, times)
			stop := ds.tryOptions(n, options[at+1:]) || !ds.steps.Spend()
			undo()
			if stop {
				return true
			}
		}
		ds.usedValues.set(values, false)
	}
	return false
}

// interchangeable reports whether two items are of one kind and equally used.
func (ds *deviceSearch) interchangeable(a, b int) bool {
	if ds.kind[a] != ds.kind[b] {
		return false
	}
	return ds.used[a].Units == ds.used[b].Units && slices.Equal(ds.used[a].Capacity, ds.used[b].Capacity)
}

// pick takes an option so many times for a request, and returns a function that undoes that.
func (ds *deviceSearch) pick(r int, o option, times int64) (undo func()) {
	device := &ds.Inventory[o.item]
	before := ds.used[o.item]
	if before.Units == 0 {
		ds.ledger.Draw(device, 1)
	}
	ds.used[o.item] = before.Plus(o.Use, times)
	ds.picks = append(ds.picks, Pick{r, o.item, class.Use{}.Plus(o.Use, times)})
	ds.missing[r] -= times * o.serves
	return func() {
		ds.missing[r] += times * o.serves
		ds.used[o.item] = before
		ds.picks = ds.picks[:len(ds.picks)-1]
		if before.Units == 0 {
			ds.ledger.Draw(device, -1)
		}
	}
}

// respectsParents checks picks of nested resources. A pod that takes one part of a device, such as a region, may use
// that part's own resources and the device's common resources, but not those of another part.
func (s *solver) respectsParents(picks []Pick) bool {
	for _, pick := range picks {
		for owner := s.Inventory[pick.Item].Parent; owner != nil && owner.Parent != nil; owner = owner.Parent {
			takesOwner := slices.ContainsFunc(picks, func(p Pick) bool { return s.Inventory[p.Item].Device == owner })
			takesSameResource := slices.ContainsFunc(picks, func(p Pick) bool { return s.Inventory[p.Item].Resource == owner.Resource })
			if takesSameResource && !takesOwner {
				return false
			}
		}
	}
	return true
}
