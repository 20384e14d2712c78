package whatif

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file chooses the pods to move from one node.

// maxSubsetTries bounds how many sets of one node's pods are put to the kubelet model, and maxSubsets how many are looked at.
const (
	maxSubsetTries = 64
	maxSubsets     = 4096
)

// subsetSearch looks for the pods of one node whose eviction stops the fewest pods, and lets one more copy fit.
type subsetSearch struct {
	*moveSearch
	node *model.Node
	// evicted has the pods that have been chosen so far on all nodes, and gone those of this node.
	evicted []runningPod
	gone    []*model.Pod
	// copiesNow is how many copies fit once the gone pods have left.
	copiesNow int
	// failure is the first error of any test.
	failure error
}

// podsToFreeOneCopy returns a small set of pods, besides the chosen ones, without which a node is sure to take
// one more copy of the pod. It returns nil if it finds no such set.
func (s *moveSearch) podsToFreeOneCopy(ctx context.Context, node *model.Node, chosen map[string][]*model.Pod) ([]*model.Pod, error) {
	pods, err := s.movable(ctx, node)
	if err != nil {
		return nil, err
	}
	search := &subsetSearch{moveSearch: s, node: node, evicted: s.runningPods(chosen), gone: chosen[node.Name]}
	pods = slices.DeleteFunc(pods, func(pod *model.Pod) bool {
		return slices.Contains(search.gone, pod) || !search.isAllowed([]*model.Pod{pod})
	})
	if len(pods) == 0 {
		return nil, nil
	}
	search.copiesNow, search.failure = s.copiesThatFit(ctx, node.WithoutPods(search.gone))
	if !search.isEnough(ctx, pods) {
		return nil, search.failure
	}
	best := search.withoutNeedlessPods(ctx, pods)
	if better := search.cheaperSubset(ctx, pods, best); better != nil {
		return better, search.failure
	}
	if !search.isAllowed(best) {
		s.blockedBy[best[len(best)-1]] = reason.OverBudget
		return s.podsToFreeOneCopy(ctx, node, chosen)
	}
	return best, search.failure
}

func (s *subsetSearch) isEnough(ctx context.Context, pods []*model.Pod) bool {
	copies, err := s.copiesThatFit(ctx, s.node.WithoutPods(slices.Concat(s.gone, pods)))
	s.failure = cmp.Or(s.failure, err)
	return copies > s.copiesNow
}

func (s *subsetSearch) isAllowed(pods []*model.Pod) bool {
	return s.rules.budgetsAllow(withPodsOn(s.node, pods, s.evicted))
}

// withoutNeedlessPods drops each pod that need not move from a set that is enough. It tries the most harmful pods first.
func (s *subsetSearch) withoutNeedlessPods(ctx context.Context, pods []*model.Pod) []*model.Pod {
	// Among equally harmful pods the smallest go first, since a few large pods free more than a few small ones.
	order := slices.SortedStableFunc(slices.Values(pods), func(a, b *model.Pod) int {
		return cmp.Or(
			cmp.Compare(len(s.rules.gangs.membersWith(b)), len(s.rules.gangs.membersWith(a))),
			cmp.Compare(b.Priority, a.Priority),
		)
	})
	for _, needless := range order {
		fewer := slices.DeleteFunc(slices.Clone(pods), func(pod *model.Pod) bool { return pod == needless })
		if len(fewer) > 0 && s.totalsCover(fewer) && s.isEnough(ctx, fewer) {
			pods = fewer
		}
	}
	return pods
}

// cheaperSubset tries the smallest sets of pods first, and returns one that stops no more pods than a known set does, or nil.
// A set that comes first in that order has the lower priorities and the smaller pods, which find a place more easily.
func (s *subsetSearch) cheaperSubset(ctx context.Context, pods, known []*model.Pod) []*model.Pod {
	mostStopped := math.MaxInt
	if s.isAllowed(known) {
		mostStopped = s.countStopped(s.node, known, s.evicted)
	}
	var best []*model.Pod
	seen := 0
	tries := 0
	for size := 1; size <= min(len(pods), mostStopped-len(s.evicted)); size++ {
		for subset := range subsetsOf(pods, size) {
			seen++
			if seen > maxSubsets || tries == maxSubsetTries {
				return best
			}
			if !s.totalsCover(subset) {
				continue
			}
			stopped := s.countStopped(s.node, subset, s.evicted)
			if stopped > mostStopped || !s.isAllowed(subset) {
				continue
			}
			tries++
			if s.isEnough(ctx, subset) {
				best = slices.Clone(subset)
				mostStopped = stopped - 1
			}
		}
	}
	return best
}

// totalsCover reports whether the node's totals would have room for one more copy without some pods.
func (s *subsetSearch) totalsCover(pods []*model.Pod) bool {
	if s.pod.NodeName != "" {
		return true // No scheduler counts the devices of a pod that names its node.
	}
	for _, request := range s.requestsForBounds {
		total, isKnown := s.node.Setting.Totals.Find(request.Resource)
		if !isKnown {
			continue
		}
		free := total.Allocatable - total.Least
		for _, pod := range s.gone {
			free += pod.Requested(request.Resource)
		}
		for _, pod := range pods {
			free += pod.Requested(request.Resource)
		}
		if free < request.Amount*int64(s.copiesNow+1) {
			return false
		}
	}
	return true
}

// subsetsOf yields each set of so many pods. The sets of the earliest pods come first. A set is valid until the next is yielded.
func subsetsOf(pods []*model.Pod, size int) iter.Seq[[]*model.Pod] {
	return func(yield func([]*model.Pod) bool) {
		subset := make([]*model.Pod, size)
		// fill chooses the first count pods of the set from the pods before end. It reports whether to go on.
		var fill func(count, end int) bool
		fill = func(count, end int) bool {
			if count == 0 {
				return yield(subset)
			}
			for last := count - 1; last < end; last++ {
				subset[count-1] = pods[last]
				if !fill(count-1, last) {
					return false
				}
			}
			return true
		}
		fill(size, len(pods))
	}
}

// copiesThatFit returns how many copies of the pod are sure to fit on a node.
func (s *moveSearch) copiesThatFit(ctx context.Context, node *model.Node) (int, error) {
	fleet := s.Fleet
	fleet.Snapshot = fleet.WithNodes(map[string]*model.Node{node.Name: node})
	query := placement.QueryFor(s.pod)
	query.Claims = s.query.Claims
	query.Candidates = []string{node.Name}
	query.Alignment = s.query.Alignment
	request, err := placement.NewRequest(fleet, query)
	if err != nil {
		return 0, badInputError{err}
	}
	counted, err := placement.CountFits(ctx, request)
	if err != nil {
		return 0, err
	}
	fits := counted.Pods[0]
	isAboutResources := func(doubt reason.Doubt) bool { return !reason.IsUnevaluated(doubt) }
	if fits.Possible == fits.Sure || slices.ContainsFunc(fits.Nodes[0].Doubts, isAboutResources) {
		return fits.Sure, nil
	}
	s.sawUnevaluated = true
	if s.allowUnevaluated {
		return fits.Possible, nil
	}
	return fits.Sure, nil
}
