package placement

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// members says how to put a gang's pods on their nodes.
type members struct {
	// leaves has each rank's node. order has the ranks that are not running, in an order that the pods' rules allow.
	leaves []int32
	order  []int
	// doubts is what every member is doubted for.
	doubts  []reason.Doubt
	preempt bool
	// isLast is set when no other pod follows the gang.
	isLast bool
}

// acceptGang puts the gang's pods in the place that was found.
func (s *gangSearch) acceptGang(answer *GangAdvice, found foundPlace, doubts []reason.Doubt, isLast bool) error {
	leaves := found.ranks.Fill(found.Shares)
	order, _ := s.memberOrder(leaves)
	doubts = slices.Concat(doubts, s.exclusiveDoubts())
	if !s.assumeGang(answer, found, members{leaves: leaves, order: order, doubts: doubts, isLast: isLast}) {
		return s.refuseShared(answer)
	}
	return s.ctx.Err()
}

// assumeGang records the members and completes the gang's answer. If a member is refused, it leaves the planner as it was and reports false.
func (s *gangSearch) assumeGang(answer *GangAdvice, found foundPlace, m members) bool {
	undo := s.checkpoint(m.leaves)
	earlierAssignments := len(s.assignments)
	networkDoubts := append(s.gang.ignoredLevelDoubts(), s.gang.networkDoubts(found)...)
	m.doubts = slices.Concat(networkDoubts, m.doubts, s.gang.provisionerDoubts())
	if !s.assumeMembers(m) {
		undo()
		s.gang = s.prefilterGang(s.gang)
		return false
	}
	assigned := s.assignments[earlierAssignments:]
	slices.SortFunc(assigned, func(a, b assignment) int { return a.rank - b.rank })
	s.hadChoice = true
	answer.Verdict = reason.Fits
	if m.doubts != nil || slices.ContainsFunc(assigned, func(a assignment) bool { return a.Verdict == reason.MayFail }) {
		answer.Verdict = reason.MayFail
	}
	s.lowerVerdict(answer.Verdict)
	answer.Place = s.gang.describePlace(found, m.leaves, networkDoubts)
	if s.gang.hasOwnPreferences() && s.gang.firstAlike == s.gang.position {
		s.warn(reason.SoftRulesNotEvaluated{Pod: s.gang.name, Rules: []string{"preferred affinity and ScheduleAnyway, since a gang goes by its topology"}})
	}
	return true
}

// checkpoint returns a function that undoes the placing of pods on some leaves. It copies far less than a fork does.
func (s *gangSearch) checkpoint(leaves []int32) (undo func()) {
	p := s.planner
	saved := *p
	saved.evictions = maps.Clone(p.evictions)
	fleet := *p.fleet
	cluster := *p.cluster
	advice := *p.advice
	candidates := map[string]*candidateNode{}
	for _, leaf := range leaves {
		name := s.gang.nodeAt(leaf)
		candidates[name] = p.assumed[name]
	}
	return func() {
		*p = saved
		*p.fleet = fleet
		*p.cluster = cluster
		*p.advice = advice
		for name, candidate := range candidates {
			p.assumed[name] = candidate
			if candidate == nil {
				delete(p.assumed, name)
			}
		}
	}
}

// assumeMembers filters and assumes each member in turn. It reports false if one is refused, as when the devices that nodes share run out.
func (s *gangSearch) assumeMembers(m members) bool {
	s.assignments = slices.Grow(s.assignments, len(m.order))
	mayReuseDecisions := m.isLast && !s.gang.hasCountingRules()
	// readers has nil for a node whose decisions must be made again.
	readers := map[int32]*sequenceReader{}
	preemptors := map[*podInfo]*preemptor{}
	for _, pod := range s.gang.pods() {
		preemptors[pod] = &preemptor{planner: s.planner, pod: pod, checked: !m.preempt}
	}
	for _, rank := range m.order {
		if s.ctx.Err() != nil {
			break
		}
		leaf := m.leaves[rank]
		pod, name := s.gang.member(rank)
		reader, nodeHasMember := readers[leaf]
		isLikeWorkers := rank > 0 || s.gang.uniform
		if !nodeHasMember && mayReuseDecisions && isLikeWorkers {
			reader = s.readSequence(s.nodeNumber(leaf), s.workers)
		}
		readers[leaf] = reader
		var e *evaluation
		if reader != nil {
			e = reader.next()
		} else {
			e = s.assumeMember(leaf, preemptors[pod])
		}
		if e == nil {
			return false
		}
		e.Doubt(m.doubts...)
		s.setScore(e, pod)
		s.record(assignment{evaluation: e, pod: pod, set: s.gang.keyOf(pod), rank: rank, podName: name, gang: s.gang.name})
	}
	return true
}

// assumeMember puts a preemptor's pod on the node of a leaf. It returns nil if the node refuses the pod.
func (s *gangSearch) assumeMember(leaf int32, preemptor *preemptor) *evaluation {
	pod := preemptor.pod
	node := s.candidateAt(leaf)
	e := &evaluation{candidateNode: node, Decision: node.filter(pod, s.clusterResources, morePodsFollow)}
	decision := e.Decision
	if e.Verdict == reason.NoFit {
		e = preemptor.preemptOn(node.Name)
		if e == nil {
			return nil
		}
		decision = e.filterLocally(pod, s.clusterResources, morePodsFollow)
	}
	s.assume(e.candidateNode, pod, decision)
	for _, other := range s.gang.pods() {
		if other != pod {
			countPods(other.filters, node.Number, e.victims, -1)
			other.filters.Count(s.cluster.Placed[len(s.cluster.Placed)-1], 1)
		}
	}
	return e
}
