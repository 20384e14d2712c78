package placement

import (
	"maps"
	"slices"
)

// This file lists the smallest counts with which elastic workloads start.

// smallestCounts returns the counts with which the workloads just start, up to one more than maxSmallestCounts.
// There are several if a group needs more pods in all than its sets' minimums add up to.
func (s *elasticSearch) smallestCounts() []elasticCounts {
	spare := map[string]int{}
	for _, gang := range s.gangs {
		spare[gang.spec.Group.Name] = -gang.spec.Group.MinPods
	}
	for _, gang := range s.gangs {
		spare[gang.spec.Group.Name] += gang.size
	}
	return s.appendSmallestCounts(nil, nil, spare)
}

// appendSmallestCounts appends the counts that begin with those of the first sets. spare is how many more pods each group can do without.
func (s *elasticSearch) appendSmallestCounts(all []elasticCounts, counts elasticCounts, spare map[string]int) []elasticCounts {
	if len(counts) == len(s.sets) {
		return append(all, counts)
	}
	set := s.sets[len(counts)]
	if set.gang == nil || set.gang.Group.MinPods == 0 {
		return s.appendSmallestCounts(all, append(slices.Clip(counts), set.least), spare)
	}

	group := set.gang.Group.Name
	canDrop := max(0, spare[group])
	mostDropped := min(canDrop, set.count-set.least) / set.step * set.step
	// Dropping fewer here would leave the group with a whole step more than it needs.
	fewestDropped := canDrop - s.droppableAfter(len(counts), group) - set.step + 1
	fewestDropped = min(max(0, fewestDropped), mostDropped)
	for dropped := mostDropped; dropped >= fewestDropped; dropped -= set.step {
		if len(all) > maxSmallestCounts {
			break
		}
		left := maps.Clone(spare)
		left[group] = canDrop - dropped
		all = s.appendSmallestCounts(all, append(slices.Clip(counts), set.count-dropped), left)
	}
	return all
}

// droppableAfter returns how many pods the sets of a group after a position can do without.
func (s *elasticSearch) droppableAfter(position int, group string) int {
	pods := 0
	for _, set := range s.sets[position+1:] {
		if set.gang != nil && set.gang.Group.Name == group {
			pods += set.count - set.least
		}
	}
	return pods
}
