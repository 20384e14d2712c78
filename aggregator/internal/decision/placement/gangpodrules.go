package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file applies the pods' own rules to a gang, such as anti-affinity and spread constraints, which the solver does not know.

func (g *podGang) hasCountingRules() bool {
	return slices.ContainsFunc(g.pods(), func(pod *podInfo) bool { return pod.filters.Counts() })
}

func (g *podGang) hasOwnPreferences() bool {
	return slices.ContainsFunc(g.pods(), func(pod *podInfo) bool {
		isPreferred := func(term model.AffinityTerm) bool { return term.Weight != 0 }
		isSoft := func(constraint model.SpreadConstraint) bool { return constraint.ScheduleAnyway }
		hasPodPreferences := slices.ContainsFunc(pod.Pod.AffinityTerms, isPreferred) || slices.ContainsFunc(pod.Spec.Spread, isSoft)
		return hasPodPreferences || len(pod.Spec.PreferredNodeAffinity) > 0
	})
}

// provisionerDoubts returns a doubt for each volume that may be made where the gang's place does not reach it.
func (g *podGang) provisionerDoubts() []reason.Doubt {
	var doubts []reason.Doubt
	for _, pod := range g.pods() {
		doubts = append(doubts, pod.provisionerDoubts()...)
	}
	return doubts
}

func (p *podInfo) provisionerDoubts() []reason.Doubt {
	var doubts []reason.Doubt
	for _, choice := range p.filters.Choices() {
		if choice.ByProvisioner {
			doubts = append(doubts, choice.Doubt)
		}
	}
	return doubts
}

// missingRanks returns the ranks of the members that are not running.
func (g *podGang) missingRanks() []int {
	var ranks []int
	for rank, leaf := range g.ranks.Leaves {
		if leaf == gang.Unplaced {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// count counts a member in the rules of the leader and of the workers.
func (g *podGang) count(member rules.PlacedPod, delta int) {
	for _, pod := range g.pods() {
		pod.filters.Count(member, delta)
	}
}

func (s *gangSearch) nodeNumber(leaf int32) int { return s.fleet.Number(s.gang.nodeAt(leaf)) }

// refusalByGates returns why the API server would refuse one of the members, or nil.
func (s *gangSearch) refusalByGates() *reason.Refusal {
	if !slices.ContainsFunc(s.gang.pods(), func(pod *podInfo) bool { return pod.filters.HasGates() }) {
		return nil
	}
	gates := s.prefilterGang(s.gang)
	for _, pod := range gates.pods() {
		pod.filters = pod.filters.OnlyGates()
	}
	for _, rank := range gates.missingRanks() {
		pod, _ := gates.member(rank)
		if refusal := pod.filters.Gate().Refusal; refusal != nil {
			return refusal
		}
		gates.count(pod.filters.Place(0), 1)
	}
	return nil
}

// memberOrder returns the missing ranks in an order in which the pods' rules let each go to its leaf. A member that is refused
// is tried again after the others, as the scheduler would. It reports false if some are refused for good.
func (s *gangSearch) memberOrder(leaves []int32) (order []int, complete bool) {
	waiting := s.gang.missingRanks()
	if !s.gang.hasCountingRules() {
		return waiting, true
	}
	var placed []rules.PlacedPod
	for before := -1; before < len(order) && s.ctx.Err() == nil; {
		before = len(order)
		waiting = slices.DeleteFunc(waiting, func(rank int) bool {
			pod, _ := s.gang.member(rank)
			node := s.nodeNumber(leaves[rank])
			if pod.filters.CountedAt(node).Verdict == reason.NoFit {
				return false
			}
			placed = append(placed, pod.filters.Place(node))
			s.gang.count(placed[len(placed)-1], 1)
			order = append(order, rank)
			return true
		})
	}
	for _, member := range slices.Backward(placed) {
		s.gang.count(member, -1)
	}
	return order, len(waiting) == 0
}

func (s *gangSearch) keepsPodRules(found foundPlace) bool {
	_, complete := s.memberOrder(found.ranks.Fill(found.Shares))
	return complete
}

// limitBesideLeader lowers the workers on the leader's node to what their rules allow there.
func (s *gangSearch) limitBesideLeader(capacity nodeCapacity) nodeCapacity {
	lasting := s.gang.workers.filters.WithoutLiftable()
	if !lasting.Counts() {
		return capacity
	}
	leader := s.gang.leader.filters.Place(capacity.Number)
	lasting.Count(leader, 1)
	defer lasting.Count(leader, -1)
	return capacity.underCountingRules(lasting)
}

// bestUnderPodRules returns the best place that the pods' own rules allow. The solver's best place is
// still optimal if it keeps those rules. Any other place is found region by region, and is not proved to be the best.
func (s *gangSearch) bestUnderPodRules() foundPlace {
	relaxed := s.best(s.gang.allRules())
	if relaxed.Shares == nil || !s.gang.hasCountingRules() || s.keepsPodRules(relaxed) {
		return relaxed
	}
	none := foundPlace{Solution: gang.Solution{Proved: true}, ranks: s.gang.ranks, breaksPodRules: true}
	for _, r := range s.regions() {
		if s.ctx.Err() != nil {
			return foundPlace{ranks: s.gang.ranks}
		}
		found := s.bestInRegion(r)
		if found.Shares != nil {
			found.Proved = relaxed.Proved && s.usesAsFewUnits(found, relaxed)
			return found
		}
		none.mostUnderPodRules = max(none.mostUnderPodRules, found.mostUnderPodRules)
		none.Proved = none.Proved && (found.Proved || !r.isMaximal)
	}
	return none
}

// usesAsFewUnits reports whether a place uses as few units of every level as the best place without the pods' rules.
func (s *gangSearch) usesAsFewUnits(found, best foundPlace) bool {
	spreads := slices.ContainsFunc(s.gang.allRules().rules, func(rule gang.Rule) bool { return rule.Spread })
	sameCount := func(a, b []gang.Share) bool { return len(a) == len(b) }
	return !spreads && slices.EqualFunc(gang.Spans(s.gang.tree, found.Shares), gang.Spans(s.gang.tree, best.Shares), sameCount)
}
