package placement

import (
	"context"
	"errors"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// These bound the work for elastic ranges.
const (
	// maxGrowth is how many pods past its count a range is followed.
	maxGrowth = 1024
	// maxSmallestCounts is how many ways are tried to make up a group's least number of pods.
	maxSmallestCounts = 64
)

// ElasticAdvice says how many of an elastic workload's pods would start.
type ElasticAdvice struct {
	Namespace, Pod string
	Min, Max       int
	// Starts is 0 if the workload would not start. IsLowerBound is set if more were not tried.
	Starts       int
	IsLowerBound bool
}

// elasticSet is a pod of a query, or the workers of one of its gangs, that has an elastic range.
type elasticSet struct {
	spec *model.PodSpec
	// gang is nil for a pod outside a gang.
	gang *workload.Gang
	// The set has from least up to most pods, in steps down and up from count.
	least, count, most, step int
}

// elasticCounts has a number of pods for each elastic set.
type elasticCounts []int

// elasticSearch tries a request with other numbers of pods.
type elasticSearch struct {
	*Request
	ctx  context.Context
	sets []elasticSet
}

func (r *Request) elasticSets() []elasticSet {
	query := r.givenQuery
	var sets []elasticSet
	add := func(spec *model.PodSpec, gang *workload.Gang, step int) {
		if spec.Elastic == nil {
			return
		}
		queue := r.queueOf(spec, gang)
		isAdmittedWhole := queue != nil && queue.Unit != model.EachPod
		if spec.Elastic.PartialAdmission && !isAdmittedWhole {
			return
		}
		set := elasticSet{spec: spec, gang: gang, count: max(1, spec.Count), step: max(step, spec.Elastic.Step)}
		stepsDown := (set.count - spec.Elastic.Min) / set.step
		if isAdmittedWhole && !spec.Elastic.PartialAdmission {
			stepsDown = 0
		}
		set.least = set.count - stepsDown*set.step
		set.most = max(set.count, spec.Elastic.Max)
		if set.least < set.most {
			sets = append(sets, set)
		}
	}
	for _, gang := range query.Gangs {
		step := 1
		for _, slice := range gang.Slices {
			step = max(step, slice.Size)
		}
		if len(gang.Running) == 0 {
			add(gang.Workers, gang, step)
		}
	}
	for _, pod := range query.Pods {
		add(pod, nil, 1)
	}
	return sets
}

// adviseElastic places as many pods as the request asks for or, if the workload can start with fewer, as many as fit.
func adviseElastic(ctx context.Context, r *Request) (*Advice, error) {
	ranges := r.elasticSets()
	advice, _, err := adviseQueued(ctx, r)
	if err != nil || len(ranges) == 0 {
		return advice, err
	}
	s := &elasticSearch{Request: r, ctx: ctx, sets: slices.Clone(ranges)}
	advice, err = s.admitPartly(advice)
	counts := s.countsOf(func(set elasticSet) int { return set.count })
	if err == nil && advice.Verdict != reason.Fits {
		advice, counts, err = s.shrink(advice, counts)
	}
	if err == nil && advice.AllPlaced() {
		_, counts, err = s.grow(advice, counts, func(set elasticSet) int { return min(set.most, set.count+maxGrowth) }, startsAsWell)
	}
	if err != nil {
		return nil, err
	}

	for i, set := range ranges {
		elastic := &ElasticAdvice{Namespace: set.spec.NamespaceOrDefault(), Pod: set.spec.Name, Min: set.least, Max: set.most}
		if advice.AllPlaced() {
			next := counts[i] + set.step
			elastic.Starts = counts[i]
			elastic.IsLowerBound = next > set.count+maxGrowth && next <= set.most
		}
		advice.Elastic = append(advice.Elastic, elastic)
	}
	return advice, nil
}

// admitPartly fixes the count of each set with partial admission at the most that Kueue admits. It returns the answer for those counts.
func (s *elasticSearch) admitPartly(advice *Advice) (*Advice, error) {
	isAdmitted := func(_, tried *Advice) bool { return !slices.ContainsFunc(tried.Queues, (*QueueAdvice).waits) }
	asked := func(set elasticSet) int { return set.count }
	counts := s.countsOf(asked)
	fewest := s.countsOf(func(set elasticSet) int {
		if set.spec.Elastic.PartialAdmission {
			return set.least
		}
		return set.count
	})
	if !isAdmitted(nil, advice) && !slices.Equal(fewest, counts) {
		smallest, err := s.try(fewest)
		if err == nil && isAdmitted(nil, smallest) {
			advice, counts, err = s.grow(smallest, fewest, asked, isAdmitted)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, set := range s.sets {
		if set.spec.Elastic.PartialAdmission {
			s.sets[i].least = counts[i]
			s.sets[i].count = counts[i]
			s.sets[i].most = counts[i]
		}
	}
	return advice, nil
}

// startsAsWell reports whether all pods of a larger request start, with no doubt and no preemption that the smaller one lacks.
func startsAsWell(smaller, larger *Advice) bool {
	addsPreemption := larger.Preempts() && !smaller.Preempts()
	return larger.AllPlaced() && !smaller.isBetterThan(larger) && !addsPreemption
}

func (s *elasticSearch) countsOf(count func(elasticSet) int) elasticCounts {
	counts := make(elasticCounts, len(s.sets))
	for i, set := range s.sets {
		counts[i] = count(set)
	}
	return counts
}

// shrink returns the answer for as many pods as start, or for the fewest if not even those do. asked is the answer for the counts that were asked for.
func (s *elasticSearch) shrink(asked *Advice, askedCounts elasticCounts) (*Advice, elasticCounts, error) {
	candidates := s.smallestCounts()
	allRefused := len(candidates) <= maxSmallestCounts
	refused := asked
	for _, counts := range candidates[:min(len(candidates), maxSmallestCounts)] {
		advice, err := s.try(counts)
		switch {
		case err != nil:
			return nil, nil, err
		case advice.isBetterThan(asked):
			advice, counts, err = s.grow(advice, counts, func(set elasticSet) int { return set.count }, startsAsWell)
			if err == nil && len(advice.Placements)+len(advice.Updates) == 0 {
				return asked, askedCounts, nil // A workload of which no pod starts does not start.
			}
			return advice, counts, err
		case !advice.AllPlaced():
			refused = advice
		}
		allRefused = allRefused && advice.Verdict == reason.NoFit
	}
	if asked.AllPlaced() {
		return asked, askedCounts, nil
	}
	if !allRefused {
		refused.setUncertain()
	}
	return refused, askedCounts, nil
}

// grow raises each set's count in turn, up to a limit, as far as the answer stays as good.
func (s *elasticSearch) grow(
	advice *Advice, counts elasticCounts, limit func(elasticSet) int, isAsGood func(smaller, larger *Advice) bool,
) (*Advice, elasticCounts, error) {
	for i, set := range s.sets {
		// most is how many more steps of pods may still fit. The loop doubles the number of steps that it tries
		// until a try fails, and then does a binary search below that number.
		most := (limit(set) - counts[i]) / set.step
		steps := 1
		doubling := true
		for most > 0 {
			steps = min(steps, most)
			more := slices.Clone(counts)
			more[i] += steps * set.step
			larger, err := s.try(more)
			if err != nil {
				return nil, nil, err
			}
			if isAsGood(advice, larger) {
				advice = larger
				counts = more
				most -= steps
			} else {
				most = steps - 1
				doubling = false
			}
			steps *= 2
			if !doubling {
				steps = (most + 1) / 2
			}
		}
	}
	return advice, counts, nil
}

// try advises on the request with other counts.
func (s *elasticSearch) try(counts elasticCounts) (*Advice, error) {
	query := s.givenQuery
	query.Gangs = slices.Clone(query.Gangs)
	query.Pods = slices.Clone(query.Pods)
	for i, set := range s.sets {
		resized := *set.spec
		resized.Count = counts[i]
		if set.gang == nil {
			query.Pods[slices.Index(query.Pods, set.spec)] = &resized
		} else {
			query.Gangs[slices.Index(query.Gangs, set.gang)] = withWorkers(*set.gang, &resized)
		}
	}
	isEmptied := func(spec *model.PodSpec) bool { return spec.Elastic != nil && spec.Count == 0 }
	query.Pods = slices.DeleteFunc(query.Pods, isEmptied)
	query.Gangs = slices.DeleteFunc(query.Gangs, func(gang *workload.Gang) bool { return isEmptied(gang.Workers) })
	if len(query.Pods)+len(query.Gangs) == 0 {
		return &Advice{Verdict: reason.Fits}, nil
	}
	r, err := s.withQuery(query)
	if errors.Is(err, errTooManyPods) {
		return &Advice{Verdict: reason.MayFail, Unplaced: 1}, nil
	}
	if err != nil {
		return nil, err
	}
	advice, _, err := adviseQueued(s.ctx, r)
	return advice, err
}

// withWorkers returns a gang with another number of workers. A gang that is left with only its leader has that pod as its one worker.
func withWorkers(gang workload.Gang, workers *model.PodSpec) *workload.Gang {
	dropped := max(1, gang.Workers.Count) - workers.Count
	if dropped >= 0 && len(gang.MemberNames) > 0 {
		gang.MemberNames = gang.MemberNames[:len(gang.MemberNames)-dropped]
	} else {
		gang.MemberNames = nil
	}
	gang.Workers = workers
	if workers.Count == 0 && gang.Leader != nil {
		gang.Workers = gang.Leader
		gang.Leader = nil
		gang.Slices = nil
	}
	return &gang
}
