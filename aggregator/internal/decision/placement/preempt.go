package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// preemptor makes room for the replicas of one pod by evicting pods of a lower priority.
type preemptor struct {
	*planner
	pod *podInfo
	// checked is set once allowed says whether the pod may preempt at all.
	checked, allowed bool
	// queue has a preemption for each node, with the least harmful first. Earlier replicas may have outdated an entry.
	queue []*preemption
	// rejecting is the first preemption after which the node's kubelet would reject the pod, and refusal says why.
	rejecting *preemption
	refusal   reason.Refusal
}

func (s *preemptor) isAllowed() bool {
	if !s.checked {
		s.checked = true
		s.allowed = s.mayPreempt(s.pod)
	}
	return s.allowed && s.pod.filters.Gate().Refusal == nil
}

// preempt evicts the victims on the node that the scheduler would choose, and returns that node's evaluation.
// It passes over a node whose kubelet would reject the pod all the same. It returns nil if no node is left.
func (s *preemptor) preempt(ctx context.Context) (*evaluation, error) {
	if !s.isAllowed() {
		return nil, nil
	}
	e, err := s.takeFromQueue(ctx)
	if e != nil || err != nil {
		return e, err
	}
	for row := range s.fleet.RowsIn(s.wantedNodes()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if found := s.victimsOn(row.Name, s.pod); found != nil {
			s.queue = append(s.queue, found)
		}
	}
	slices.SortFunc(s.queue, leastHarmFirst)
	e, err = s.takeFromQueue(ctx)
	if e == nil && s.rejecting != nil && len(s.rejecting.victims) > 0 {
		s.warn(reason.PreemptionDoesNotHelp{Node: s.rejecting.node, Victims: namesOf(s.rejecting.victims), Refusal: s.refusal})
	}
	return e, err
}

func (s *preemptor) takeFromQueue(ctx context.Context) (*evaluation, error) {
	for len(s.queue) > 0 && ctx.Err() == nil {
		queued := s.queue[0]
		s.queue = s.queue[1:]
		current := s.victimsOn(queued.node, s.pod)
		if current == nil {
			continue
		}
		if len(s.queue) > 0 && leastHarmFirst(current, s.queue[0]) > 0 {
			s.enqueue(current)
			continue
		}
		e := s.evict(current)
		if e == nil {
			continue
		}
		if s.rejecting != nil {
			e.Doubt(reason.SchedulerPrefersRejectingNode{Node: s.rejecting.node})
		}
		s.enqueue(current) // The node may have victims for the next replica too.
		return e, nil
	}
	return nil, ctx.Err()
}

func (s *preemptor) enqueue(entry *preemption) {
	at, _ := slices.BinarySearchFunc(s.queue, entry, leastHarmFirst)
	s.queue = slices.Insert(s.queue, at, entry)
}

// preemptOn is preempt for a pod that can go to only one node.
func (s *preemptor) preemptOn(name string) *evaluation {
	if !s.isAllowed() {
		return nil
	}
	found := s.victimsOn(name, s.pod)
	if found == nil {
		return nil
	}
	return s.evict(found)
}

// evict removes the victims from the fleet, unless the node's kubelet would reject the pod without them too. It then returns nil.
func (s *preemptor) evict(chosen *preemption) *evaluation {
	node := s.candidateWithout(chosen.node, chosen.victims)
	countPods(s.pod.filters, node.Number, chosen.victims, -1)
	e := s.scored(node, s.pod, node.filter(s.pod, s.clusterResources, kubelet.Options{}))
	if e.Verdict == reason.NoFit || len(chosen.victims) == 0 {
		countPods(s.pod.filters, node.Number, chosen.victims, 1)
		if s.rejecting == nil && e.Verdict == reason.NoFit {
			s.rejecting = chosen
			s.refusal = e.Refusals[0]
		}
		return nil
	}
	s.replaceNodes(map[string]*model.Node{node.Name: node.Node})
	for _, victim := range chosen.victims {
		for _, budget := range s.budgetsOf(victim) {
			s.evictions[budget]++
		}
	}
	e.victims = chosen.victims
	e.Verdict = reason.MayFail
	doubt := reason.NeedsPreemption{Node: node.Name, Victims: namesOf(chosen.victims), OverBudget: chosen.overBudget}
	e.Doubts = slices.Concat([]reason.Doubt{doubt}, e.Doubts)
	return e
}

func namesOf(pods []*model.Pod) reason.List[string] {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return reason.ListOf(names...)
}
