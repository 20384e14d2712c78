package placement

import (
	"context"
	"slices"
	"sort"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file takes nodes from a finished scan, and keeps its ranking current as replicas are placed.

// rankedNode is one entry of a scan's ranking.
type rankedNode struct {
	position   int
	preference float64
}

func (s *nodeScan) allows(node *nodeScore) bool {
	return !s.pod.filters.Counts() || s.pod.filters.CountedAt(node.node).Verdict != reason.NoFit
}

// top returns up to count of the best nodes that the counting rules allow now, with the best first.
func (s *nodeScan) top(count int) []rankedNode {
	var top []rankedNode
	for position := 0; position < len(s.ranking) && len(top) < count; {
		if s.pod.filters.HasPreferences() {
			end := s.endOfEquals(position)
			top = append(top, s.mostPreferred(position, end, count-len(top))...)
			position = end
			continue
		}
		if s.allows(s.ranking[position]) {
			top = append(top, rankedNode{position: position})
		}
		position++
	}
	return top
}

// endOfEquals returns where the run of nodes ends whose trust and alignment are those of the node at a position.
func (s *nodeScan) endOfEquals(position int) int {
	first := s.ranking[position]
	rest := s.ranking[position:]
	return position + sort.Search(len(rest), func(i int) bool { return rest[i].trust != first.trust || rest[i].alignment != first.alignment })
}

// mostPreferred orders a part of the ranking by the pod's soft rules, and returns up to count of its nodes.
func (s *nodeScan) mostPreferred(start, end, count int) []rankedNode {
	positions := make([]int, 0, end-start)
	nodes := make([]int, 0, end-start)
	for position := start; position < end; position++ {
		if s.allows(s.ranking[position]) {
			positions = append(positions, position)
			nodes = append(nodes, s.ranking[position].node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	const taken = -1
	var best []rankedNode
	preferences := s.pod.filters.Preferences(nodes)
	for range min(count, len(nodes)) {
		at := slices.Index(preferences, slices.Max(preferences))
		best = append(best, rankedNode{position: positions[at], preference: rounded(preferences[at])})
		preferences[at] = taken
	}
	return best
}

// takeBest returns the best node and its position in the ranking, or nil if none is left. It evaluates
// the node again first, because the pods that were placed since the scan can have changed its score.
func (s *nodeScan) takeBest(ctx context.Context) (_ *evaluation, position int, _ error) {
	for ctx.Err() == nil && s.pod.filters.Gate().Refusal == nil {
		top := s.top(1)
		if top == nil {
			break
		}
		position = top[0].position
		e, changed := s.refresh(position)
		if !changed {
			e.Decision = e.withCounted(s.pod, e.Decision)
			e.preference = top[0].preference
			return e, position, nil
		}
	}
	return nil, 0, ctx.Err()
}

// refresh evaluates the node at a position again, and moves or removes it if its score has changed.
func (s *nodeScan) refresh(position int) (_ *evaluation, changed bool) {
	entry := s.ranking[position]
	e := s.evaluateForReplica(entry.node)
	if e.Verdict == reason.NoFit {
		s.refuse(e)
		s.remove(position)
		return e, true
	}
	current := e.nodeScore()
	s.complete(&current)
	if current == *entry {
		return e, false
	}
	*entry = current
	s.move(position)
	return e, true
}

// afterPlacing follows a replica that has gone to the node at a position. unitsBefore is the empty units before that.
func (s *nodeScan) afterPlacing(position int, unitsBefore *cache.EmptyUnits) {
	counted := s.pod.filters.CountedAt(s.ranking[position].node)
	if counted.Verdict == reason.NoFit && !counted.LaterPodsCanSatisfy {
		s.remove(position)
	} else {
		s.refresh(position)
	}
	if s.emptyUnits == unitsBefore {
		return
	}
	for _, entry := range s.ranking {
		entry.emptyUnits = s.emptyUnits.Around(entry.node)
	}
	slices.SortFunc(s.ranking, bestFirst)
}

// remove moves the nodes before a position, since those are most often few.
func (s *nodeScan) remove(position int) {
	copy(s.ranking[1:], s.ranking[:position])
	s.ranking = s.ranking[1:]
}

// move puts the node at a position where its score belongs.
func (s *nodeScan) move(position int) {
	entry := s.ranking[position]
	earlier, _ := slices.BinarySearchFunc(s.ranking[:position], entry, bestFirst)
	if earlier < position {
		copy(s.ranking[earlier+1:], s.ranking[earlier:position])
		s.ranking[earlier] = entry
		return
	}
	passed, _ := slices.BinarySearchFunc(s.ranking[position+1:], entry, bestFirst)
	copy(s.ranking[position:], s.ranking[position+1:position+1+passed])
	s.ranking[position+passed] = entry
}

// evaluateForReplica is evaluateLocally for a node that is about to get a replica. If more replicas
// follow, it tries for a decision that they can be admitted after, which spares deciding twice.
func (s *nodeScan) evaluateForReplica(number int) *evaluation {
	row := s.fleet.RowAt(number)
	if s.severalReplicas {
		candidate := s.candidate(row.Name, row.Node)
		decision := candidate.filterLocally(s.pod, s.clusterResources, morePodsFollow)
		if decision.Verdict == reason.Fits {
			e := s.scored(candidate, s.pod, decision)
			e.tracksEveryState = true
			return e
		}
	}
	return s.evaluateLocally(row.Name, row.Node)
}
