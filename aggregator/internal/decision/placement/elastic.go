package placement

import (
	"context"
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
		// Kueue admits a workload that did not ask for a queue only with all of its pods.
		if spec.Elastic == nil || spec.Queue == nil && defaultQueueRequest(spec, gang, r.fleet.Objects) != nil {
			return
		}
		set := elasticSet{spec: spec, gang: gang, count: max(1, spec.Count), step: max(step, spec.Elastic.Step)}
		set.least = set.count - (set.count-spec.Elastic.Min)/set.step*set.step
		set.most = max(set.count, spec.Elastic.Max)
		sets = append(sets, set)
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
	s := &elasticSearch{Request: r, ctx: ctx, sets: r.elasticSets()}
	advice, _, err := adviseQueued(ctx, r)
	if err != nil || len(s.sets) == 0 {
		return advice, err
	}
	counts := s.countsOf(func(set elasticSet) int { return set.count })
	if advice.Verdict != reason.Fits {
		advice, counts, err = s.shrink(advice, counts)
	}
	if err == nil && advice.AllPlaced() {
		_, counts, err = s.grow(advice, counts, func(set elasticSet) int { return min(set.most, set.count+maxGrowth) })
	}
	if err != nil {
		return nil, err
	}
	for i, set := range s.sets {
		elastic := &ElasticAdvice{Namespace: set.spec.NamespaceOrDefault(), Pod: set.spec.Name, Min: set.least, Max: set.most}
		if advice.AllPlaced() {
			elastic.Starts = counts[i]
			elastic.IsLowerBound = counts[i]+set.step > set.count+maxGrowth && counts[i]+set.step <= set.most
		}
		advice.Elastic = append(advice.Elastic, elastic)
	}
	return advice, nil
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
			advice, counts, err = s.grow(advice, counts, func(set elasticSet) int { return set.count })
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

// smallestCounts returns the counts with which the workloads just start, up to one more than maxSmallestCounts.
// There are several if a group needs more pods in all than its sets' minimums add up to.
func (s *elasticSearch) smallestCounts() []elasticCounts {
	// spare is how many pods each group can still do without.
	spare := map[string]int{}
	for _, gang := range s.gangs {
		spare[gang.spec.Group.Name] = -gang.spec.Group.MinPods
	}
	for _, gang := range s.gangs {
		spare[gang.spec.Group.Name] += gang.size
	}

	var all []elasticCounts
	var choose func(counts elasticCounts)
	choose = func(counts elasticCounts) {
		if len(counts) == len(s.sets) {
			all = append(all, counts)
			return
		}
		set := s.sets[len(counts)]
		if set.gang == nil || set.gang.Group.MinPods == 0 {
			choose(append(slices.Clip(counts), set.least))
			return
		}
		group := set.gang.Group.Name
		before := max(0, spare[group])
		fewestDropped := max(0, before-s.droppableAfter(len(counts), group)-set.step+1)
		mostDropped := min(before, set.count-set.least) / set.step * set.step
		for dropped := mostDropped; dropped >= min(fewestDropped, mostDropped) && len(all) <= maxSmallestCounts; dropped -= set.step {
			spare[group] = before - dropped
			choose(append(slices.Clip(counts), set.count-dropped))
		}
		spare[group] = before
	}
	choose(nil)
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

// grow raises each set's count in turn, up to a limit, as far as the answer stays as good.
func (s *elasticSearch) grow(advice *Advice, counts elasticCounts, limit func(elasticSet) int) (*Advice, elasticCounts, error) {
	for i, set := range s.sets {
		// The search adds up to so many steps. It doubles them until too many are added, and then halves the rest.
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
			if larger.AllPlaced() && !advice.isBetterThan(larger) && (advice.Preempts() || !larger.Preempts()) {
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
	r, err := newRequest(s.givenFleet, query, s.leastMatch)
	if err != nil {
		// Only the limit on a request's pods can refuse other counts.
		return &Advice{Verdict: reason.MayFail, Unplaced: 1}, nil //nolint:nilerr // The counts then do not fit.
	}
	r.askEveryNode = s.askEveryNode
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
