package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// refuse answers for a gang that found no place.
func (h *gangSearch) refuse(answer *headroomv1.GangAdvice, all gangRules, proved bool) error {
	t := h.gang
	refusal, where := h.largest(all)
	answer.Refusal = refusal
	if !proved {
		return h.leaveOpen(answer, "no place was found, but not every one could be tried")
	}
	if h.hadChoice {
		alone, err := newPlanner(h.Request).newGangSearch(h.ctx, t)
		if err != nil {
			return err
		}
		defer alone.returnDecisions()
		if found := alone.search(all); found.Shares != nil || !found.Proved {
			return h.leaveOpen(answer, "it has no room beside the gangs before it, but may have in another order, which was not tried")
		}
	}
	refusal.Binding = h.binding()
	answer.Verdict = noFit
	answer.Message = fmt.Sprintf("%d of its %s fit", refusal.GetFits(), count(t.size, "pod"))
	switch {
	case refusal.GetFitsUnproved() && refusal.GetFits() == 0:
		answer.Message = "how many of its pods fit could not be counted"
	case refusal.GetFitsUnproved():
		answer.Message = "at least " + answer.GetMessage() + ", in " + where
	case refusal.GetFits() > 0:
		answer.Message += ", in " + where
	}
	if len(refusal.GetBinding()) == 0 {
		answer.Message += fmt.Sprintf("; the nodes have room for %d in all", refusal.GetRoom())
	} else {
		answer.Message += "; what binds is " + strings.Join(refusal.GetBinding(), ", and ")
	}
	if n := h.unlabelled(); n > 0 && len(refusal.GetBinding()) > 0 {
		answer.Message += fmt.Sprintf("; for lack of a label, %s with room could not be taken as near any other", count(n, "node"))
	}
	if n := h.fleet.Len() - len(t.tree.Nodes()); n > 0 {
		answer.Message += fmt.Sprintf("; topology %s leaves out %s of the fleet", t.tree.Name, count(n, "node"))
	}
	return h.giveUpGang(answer)
}

// refuseShared answers for a gang whose nodes each had room, but not all at once.
func (h *gangSearch) refuseShared(answer *headroomv1.GangAdvice) error {
	t := h.gang
	found := 0
	rooms, err := h.countCapacities(h.ctx, t.workers, t.size)
	if err != nil {
		return err
	}
	for _, r := range rooms {
		found += r.possible
	}
	missing := 0
	for _, leaf := range t.ranks.Leaves[t.size-t.workers.Count:] {
		if leaf == gang.Unplaced {
			missing++
		}
	}
	const binding = "the devices or claims that its pods share"
	answer.Refusal = &headroomv1.GangRefusal{Room: int32(found + t.workers.Count - missing), FitsUnproved: true, Binding: []string{binding}}
	if found >= missing {
		return h.leaveOpen(answer, binding+" do not reach over its best place, and others were not tried")
	}
	answer.Verdict = noFit
	answer.Message = fmt.Sprintf("at most %d of its %s fit; what binds is %s", answer.GetRefusal().GetRoom(), count(t.workers.Count, "worker"), binding)
	return h.giveUpGang(answer)
}

func (h *gangSearch) leaveOpen(answer *headroomv1.GangAdvice, message string) error {
	answer.Verdict = mayFail
	answer.Message = message
	return h.giveUpGang(answer)
}

func (h *gangSearch) giveUpGang(answer *headroomv1.GangAdvice) error {
	t := h.gang
	first := h.advice.GetUnplaced() == 0
	for _, leaf := range t.ranks.Leaves {
		if leaf == gang.Unplaced {
			h.advice.Unplaced++
		}
	}
	h.lowerVerdict(answer.GetVerdict())
	if !first {
		return h.ctx.Err()
	}
	pod := t.workers
	room := h.workers
	if h.leader != nil && h.leader.total() == 0 {
		pod = t.leader
		room = h.leader
	}
	w, err := h.scanNodes(h.ctx, pod, 1)
	if err != nil {
		return err
	}
	h.advice.Rejections = h.rejections(pod, &w.refused)
	if room.total() == 0 {
		h.advice.NearestMiss, err = h.nearestMiss(h.ctx, pod, &w.refused)
	}
	return err
}

// largest leaves out a leader that has yet to be placed, unless it is like the workers.
func (h *gangSearch) largest(all gangRules) (refusal *headroomv1.GangRefusal, where string) {
	t := h.gang
	p, open := h.problem(all, possible)
	refusal = &headroomv1.GangRefusal{Room: int32(h.workers.total())}
	for _, s := range p.Pinned {
		refusal.Room += int32(s.Count)
	}
	if h.leader != nil {
		p.Size--
	}
	if !open {
		return refusal, ""
	}
	found := gang.Largest(p, budget.Of(gangSteps))
	if b := t.breach(leavesOf(found.Shares), all); b != nil && b.Certain {
		found = gang.Solution{}
	}
	shares := found.Shares
	refusal.FitsUnproved = !found.Proved
	for _, s := range shares {
		refusal.Fits += int32(s.Count)
	}
	if shares != nil {
		at := t.smallestUnit(shares)
		refusal.Unit = t.tree.PathOf(at.Depth, at.Unit)
		where = t.where(at)
	}
	return refusal, where
}

// binding returns the demands without any one of which the gang has a place, or else all that it has.
func (h *gangSearch) binding() (binding []string) {
	t := h.gang
	if h.leader != nil && h.leader.total() == 0 {
		return []string{"the leader, which no node takes"}
	}
	none := gangRules{rules: make([]gang.Rule, len(t.tree.Levels))}
	if free := h.solve(none, possible); free.Shares == nil && free.Proved {
		if h.leader == nil {
			return nil
		}
		if refusal, _ := h.largest(none); int(refusal.GetFits()) == t.size-1 {
			return []string{"the leader, which takes room that the workers need"}
		}
		return nil
	}
	var all []string
	for i, d := range t.constraints {
		if d.text == "" {
			continue
		}
		all = append(all, d.text)
		if h.solve(t.rulesWithout(i), possible).Shares != nil {
			binding = append(binding, d.text)
		}
	}
	if binding == nil {
		return all
	}
	return slices.Compact(binding)
}

func (h *gangSearch) unlabelled() (nodes int) {
	tree := h.gang.tree
	for _, u := range tree.Units[len(tree.Levels)-1] {
		if u.Unknown && h.workers.possible[u.FirstLeaf] > 0 {
			nodes++
		}
	}
	return nodes
}
