package capacity

import (
	"cmp"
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
	for _, resource := range slices.SortedFunc(maps.Keys(all), CompareResources) {
		changes = append(changes, Change{Resource: resource, Before: oldCapacity[resource], After: newCapacity[resource]})
	}
	return changes
}

func capacityOf(fleet cache.Snapshot) map[string]float64 {
	byKey := map[figureKey]float64{}
	figures := &nodeFigures{}
	for node := range fleet.From("") {
		figures.reset()
		figures.measure(node)
		for i := range figures.entries {
			entry := &figures.entries[i]
			if entry.key.namespace == "" && entry.key.resource != Nodes {
				byKey[entry.key] += entry.Figures[Capacity]
			}
		}
	}
	// The order is fixed, since it changes the last digits of a sum.
	keys := slices.SortedFunc(maps.Keys(byKey), func(a, b figureKey) int { return cmp.Compare(byKey[a], byKey[b]) })
	sums := map[string]float64{}
	for _, key := range keys {
		for _, resource := range key.resources() {
			sums[resource] += byKey[key]
		}
	}
	return sums
}
