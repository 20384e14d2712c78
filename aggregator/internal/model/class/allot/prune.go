package allot

import (
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// outOfCounters reports whether the remaining requests need more of some shared counter than is left. It adds up the
// counters of one name over all pools, so it may miss a shortage but never reports a false one.
func (ds *deviceSearch) outOfCounters() bool {
	type pooled struct {
		pool *class.Counters
		class.Counter
	}
	needed := map[string]float64{}
	left := map[string]float64{}
	counted := map[pooled]bool{}
	for _, r := range ds.searched {
		if ds.missing[r] == 0 {
			continue
		}
		// For each name of a counter, least is the smallest draw of any option, and drawing counts the options that draw on it.
		least := map[string]int64{}
		drawing := map[string]int{}
		takeable := 0
		for _, o := range ds.options[r] {
			if !ds.canTake(o) {
				continue
			}
			takeable++
			device := &ds.Inventory[o.item]
			if device.Form == class.Consumable {
				continue // Several requests may share the one draw of a Consumable device.
			}
			own := map[string]int64{}
			for _, draw := range device.Draws {
				own[draw.Name] += draw.Amount
				counter := pooled{device.Counters, draw.Counter}
				if !counted[counter] {
					counted[counter] = true
					left[draw.Name] += float64(ds.ledger.Left(device, draw.Counter))
				}
			}
			for name, amount := range own {
				drawing[name]++
				if drawing[name] == 1 || amount < least[name] {
					least[name] = amount
				}
			}
		}
		for name, amount := range least {
			if drawing[name] == takeable {
				needed[name] += float64(amount) * float64(wholeUnits(ds.missing[r]))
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

// outOfValues reports whether a distinct constraint has fewer values left than devices that are still to be found.
func (ds *deviceSearch) outOfValues() bool {
	needed := map[*Constraint]int{}
	values := map[*Constraint]int{}
	seen := map[constraintValue]bool{}
	for _, r := range ds.searched {
		for _, constraint := range ds.Requests[r].Constraints {
			if !constraint.Distinct || ds.missing[r] == 0 {
				continue
			}
			least := int(wholeUnits(ds.missing[r]))
			for _, o := range ds.options[r] {
				least = min(least, int(ds.missing[r]/o.serves))
				for _, value := range constraint.Values(ds.Inventory[o.item].Device) {
					c := constraintValue{constraint, value}
					if !seen[c] && !ds.usedValues[c] {
						seen[c] = true
						values[constraint]++
					}
				}
			}
			needed[constraint] += least
		}
	}
	for constraint, n := range needed {
		if n > values[constraint] {
			return true
		}
	}
	return false
}
