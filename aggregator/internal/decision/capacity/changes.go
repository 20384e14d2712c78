package capacity

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Change is the capacity of one resource in two fleets, in the units of Figures.
type Change struct {
	Resource      string
	Before, After float64
}

// Changes returns the capacity of each resource in two fleets, in the order of a report.
func Changes(before, after cache.Snapshot) []Change {
	oldCapacity := capacityOf(before)
	newCapacity := capacityOf(after)
	all := maps.Clone(oldCapacity)
	maps.Copy(all, newCapacity)
	var changes []Change
	for _, resource := range slices.SortedFunc(maps.Keys(all), compareResources) {
		changes = append(changes, Change{Resource: resource, Before: oldCapacity[resource], After: newCapacity[resource]})
	}
	return changes
}

func capacityOf(fleet cache.Snapshot) map[string]float64 {
	sums := map[string]float64{}
	for node := range fleet.From("") {
		for key, figures := range measure(node) {
			if key.namespace == "" && key.resource != Nodes {
				sums[key.resource] += figures[Capacity]
			}
		}
	}
	return sums
}
