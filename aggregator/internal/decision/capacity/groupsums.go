package capacity

import (
	"maps"
	"slices"
)

// groupSums has the sums of each group of nodes, and of each namespace. Its outer keys have no namespace.
type groupSums map[figureKey]map[group]*timeSum

// add adds to the sum of a group. If the key has a namespace, it adds to that namespace's sum instead.
func (s groupSums) add(g group, key figureKey, part *timeSum) {
	if key.namespace != "" {
		g = group{ScopeNamespace, key.namespace}
		key.namespace = ""
	}
	if s[key] == nil {
		s[key] = map[group]*timeSum{}
	}
	timeSumOf(s[key], g).add(part)
}

// byResource returns the sums by the keys of their rows. A class gets the sums of all devices that are in it.
func (s groupSums) byResource() map[Key]*timeSum {
	resources := map[figureKey][]string{}
	for key := range s {
		resources[key] = key.resources()
	}
	// The order is fixed, since it changes the last digits of a sum.
	keys := slices.SortedFunc(maps.Keys(s), func(a, b figureKey) int { return slices.Compare(resources[a], resources[b]) })
	sums := map[Key]*timeSum{}
	for _, key := range keys {
		for g, part := range s[key] {
			for _, resource := range resources[key] {
				timeSumOf(sums, Key{g.scope, resource, g.name}).add(part)
			}
		}
	}
	return sums
}
