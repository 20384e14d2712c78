package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// refuse answers for a gang that found no place. proved says that every place was ruled out.
func (s *gangSearch) refuse(answer *headroomv1.GangAdvice, proved bool) error {
	all := s.gang.allRules()
	refusal, where := s.largestPart(all)
	answer.Refusal = refusal
	if !proved {
		return s.giveUpGang(answer, mayFail, "no place was found, but not every one could be tried")
	}
	if s.hadChoice {
		alone, err := newPlanner(s.Request).newGangSearch(s.ctx, s.gang)
		if err != nil {
			return err
		}
		defer alone.returnDecisions()
		if found := alone.best(all); found.Shares != nil || !found.Proved {
			return s.giveUpGang(answer, mayFail, "it has no room beside the gangs before it, but may have in another order, which was not tried")
		}
	}
	refusal.Binding = s.bindingConstraints()
	return s.giveUpGang(answer, noFit, s.describeRefusal(refusal, where))
}

func (s *gangSearch) describeRefusal(refusal *headroomv1.GangRefusal, where string) string {
	message := fmt.Sprintf("%d of its %s fit", refusal.GetFits(), counted(s.gang.size, "pod"))
	switch {
	case refusal.GetFitsUnproved() && refusal.GetFits() == 0:
		message = "how many of its pods fit could not be counted"
	case refusal.GetFitsUnproved():
		message = "at least " + message + ", in " + where
	case refusal.GetFits() > 0:
		message += ", in " + where
	}
	if len(refusal.GetBinding()) == 0 {
		message += fmt.Sprintf("; the nodes have room for %d in all", refusal.GetRoom())
	} else {
		message += "; what binds is " + strings.Join(refusal.GetBinding(), ", and ")
	}
	if nodes := s.unlabelledNodesWithRoom(); nodes > 0 && len(refusal.GetBinding()) > 0 {
		message += fmt.Sprintf("; for lack of a label, %s with room could not be taken as near any other", counted(nodes, "node"))
	}
	if nodes := s.fleet.Len() - len(s.gang.tree.Nodes()); nodes > 0 {
		message += fmt.Sprintf("; topology %s leaves out %s of the fleet", s.gang.tree.Name, counted(nodes, "node"))
	}
	return message
}

// refuseShared answers for a gang whose nodes each had room, but not all at once.
func (s *gangSearch) refuseShared(answer *headroomv1.GangAdvice) error {
	workers := s.gang.workers
	capacities, err := s.countCapacities(s.ctx, workers, s.gang.size)
	if err != nil {
		return err
	}
	room := 0
	for _, capacity := range capacities {
		room += capacity.possible
	}
	missing := countUnplaced(s.gang.ranks.Leaves[s.gang.size-workers.Count:])
	running := workers.Count - missing
	const binding = "the devices or claims that its pods share"
	answer.Refusal = &headroomv1.GangRefusal{Room: int32(room + running), FitsUnproved: true, Binding: []string{binding}}
	if room >= missing {
		return s.giveUpGang(answer, mayFail, binding+" do not reach over its best place, and others were not tried")
	}
	message := fmt.Sprintf("at most %d of its %s fit; what binds is %s", room+running, counted(workers.Count, "worker"), binding)
	return s.giveUpGang(answer, noFit, message)
}

func countUnplaced(leaves []int32) int {
	unplaced := 0
	for _, leaf := range leaves {
		if leaf == gang.Unplaced {
			unplaced++
		}
	}
	return unplaced
}

// giveUpGang records a gang that was not placed. For the request's first unplaced pods, it also says why nodes refuse them.
func (s *gangSearch) giveUpGang(answer *headroomv1.GangAdvice, verdict headroomv1.Verdict, message string) error {
	answer.Verdict = verdict
	answer.Message = message
	isFirstUnplaced := s.advice.GetUnplaced() == 0
	s.advice.Unplaced += int32(countUnplaced(s.gang.ranks.Leaves))
	s.lowerVerdict(verdict)
	if !isFirstUnplaced {
		return s.ctx.Err()
	}
	capacity := s.workers
	if s.noNodeTakesLeader() {
		capacity = s.leader
	}
	scan, err := s.scanNodes(s.ctx, capacity.pod, 1)
	if err != nil {
		return err
	}
	s.advice.Rejections = s.rejections(capacity.pod, &scan.refused)
	if capacity.total() == 0 {
		s.advice.NearestMiss, err = s.nearestMiss(s.ctx, capacity.pod, &scan.refused)
	}
	return err
}

func (s *gangSearch) noNodeTakesLeader() bool { return s.leader != nil && s.leader.total() == 0 }

// largestPart finds how many of the gang's pods fit under some rules, and names the unit in which they do.
// It leaves out a leader that differs from the workers and is not running.
func (s *gangSearch) largestPart(all gangRules) (refusal *headroomv1.GangRefusal, where string) {
	problem, solvable := s.problem(all, possible)
	refusal = &headroomv1.GangRefusal{Room: int32(s.workers.total())}
	for _, running := range problem.Pinned {
		refusal.Room += int32(running.Count)
	}
	if !solvable {
		return refusal, ""
	}
	if s.leader != nil {
		problem.Size--
	}
	found := gang.Largest(problem, budget.Of(maxGangSteps))
	if breach := s.gang.breach(leavesOf(found.Shares), all); breach != nil && breach.Certain {
		found = gang.Solution{}
	}
	refusal.FitsUnproved = !found.Proved
	if found.Shares == nil {
		return refusal, ""
	}
	for _, share := range found.Shares {
		refusal.Fits += int32(share.Count)
	}
	unit := s.gang.smallestUnit(found.Shares)
	refusal.Unit = s.gang.tree.PathOf(unit.Depth, unit.Unit)
	return refusal, s.gang.describeUnit(unit)
}

// bindingConstraints returns each constraint without which the gang would have a place. If no single one is to blame,
// it returns all of them. It returns none if the nodes lack room even without any constraint.
func (s *gangSearch) bindingConstraints() []string {
	if s.noNodeTakesLeader() {
		return []string{"the leader, which no node takes"}
	}
	noRules := s.gang.noRules()
	if unconstrained := s.solve(noRules, possible); unconstrained.Shares == nil && unconstrained.Proved {
		if s.leader == nil {
			return nil
		}
		withoutLeader, _ := s.largestPart(noRules)
		if int(withoutLeader.GetFits()) == s.gang.size-1 {
			return []string{"the leader, which takes room that the workers need"}
		}
		return nil
	}
	var named, binding []string
	for i, constraint := range s.gang.constraints {
		if constraint.text == "" {
			continue
		}
		named = append(named, constraint.text)
		if s.solve(s.gang.rulesWithout(i), possible).Shares != nil {
			binding = append(binding, constraint.text)
		}
	}
	if binding == nil {
		return named
	}
	return slices.Compact(binding)
}

func (s *gangSearch) unlabelledNodesWithRoom() int {
	tree := s.gang.tree
	nodes := 0
	for _, unit := range tree.Units[len(tree.Levels)-1] {
		if unit.Unknown && s.workers.possible[unit.FirstLeaf] > 0 {
			nodes++
		}
	}
	return nodes
}
