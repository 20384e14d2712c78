package placement

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file places pods that start only after others have completed, as the jobs of a JobSet can.

// maxStages bounds how many sets of pods that can run at once are placed.
const maxStages = 64

// stage is a period during which the same pods run.
type stage struct {
	// absent names the pods, as NAMESPACE/NAME, that have completed or have yet to start.
	absent sets.Set[string]
}

func stageName(pod *podInfo) string { return pod.Pod.Namespace() + "/" + pod.Name }

// predecessors returns, for each pod that has any, all pods that must have completed before it starts.
func (r *Request) predecessors() (map[string]sets.Set[string], error) {
	direct := map[string][]string{}
	for _, pod := range r.allPods {
		for _, name := range pod.Spec.StartsAfter {
			direct[stageName(pod)] = append(direct[stageName(pod)], pod.Pod.Namespace()+"/"+name)
		}
	}
	if len(direct) > maxStages {
		return nil, fmt.Errorf("startsAfter: more than the limit of %d pods start after others", maxStages)
	}
	all := map[string]sets.Set[string]{}
	for _, name := range slices.Sorted(maps.Keys(direct)) {
		all[name] = sets.New[string]()
		for waiting := slices.Clone(direct[name]); len(waiting) > 0; waiting = waiting[1:] {
			if !all[name].Has(waiting[0]) {
				all[name].Insert(waiting[0])
				waiting = append(waiting, direct[waiting[0]]...)
			}
		}
		if all[name].Has(name) {
			return nil, fmt.Errorf("startsAfter: %.253s waits for its own completion", name)
		}
	}
	return all, nil
}

// findStages fills r.stages with one stage for each largest set of pods that can run at once.
// It stops at maxStages+1 stages, so that the caller can tell that the limit was passed.
func (r *Request) findStages() error {
	predecessors, err := r.predecessors()
	if len(predecessors) == 0 {
		return err
	}
	r.doubtPodCountQuotas()
	names := slices.Sorted(maps.Keys(predecessors))
	completions := []sets.Set[string]{{}}
	for i := 0; i < len(completions) && i <= maxStages; i++ {
		completed := completions[i]
		absent := completed.Clone()
		for _, name := range names {
			if completed.IsSuperset(predecessors[name]) {
				continue
			}
			absent.Insert(name)
			next := completed.Union(predecessors[name])
			if !slices.ContainsFunc(completions, next.Equal) {
				completions = append(completions, next)
			}
		}
		r.stages = append(r.stages, stage{absent: absent})
	}
	return nil
}

// doubtPodCountQuotas doubts a later stage's pods if a quota of count/pods, which counts completed pods too, lacks room for all stages.
func (r *Request) doubtPodCountQuotas() {
	const name = "count/pods"
	for _, pod := range r.allPods {
		if len(pod.Spec.StartsAfter) == 0 {
			continue
		}
		for quota := range kubeobject.List[*kubeobject.ResourceQuota](r.fleet.Objects, pod.Pod.Namespace()) {
			hard, isLimited := quota.Hard[name]
			used := quota.Used[name]
			if isLimited && used.Value()+int64(r.podCount) > hard.Value() {
				doubt := reason.NotEvaluated{Rule: name + " of ResourceQuota " + quota.Name + ", which counts the completed pods too"}
				pod.unevaluated = append(pod.unevaluated, doubt)
			}
		}
	}
}

// during returns the request with only the pods that run during a stage.
func (r *Request) during(s stage) *Request {
	isAbsent := func(pod *podInfo) bool { return s.absent.Has(stageName(pod)) }
	part := r.clone()
	part.pods = slices.DeleteFunc(slices.Clone(r.pods), isAbsent)
	part.gangs = slices.DeleteFunc(slices.Clone(r.gangs), func(g *podGang) bool { return isAbsent(g.workers) })
	return part
}

// adviseStages places each stage by itself. Pods that run through several stages keep their nodes.
func adviseStages(ctx context.Context, r *Request) (*Advice, error) {
	if r.stages == nil {
		return placeStage(ctx, r, nil)
	}
	stages := r.stages[:min(len(r.stages), maxStages)]
	advice, failed, err := placeStages(ctx, r, stages)
	if err == nil && failed > 0 && advice.Verdict != reason.NoFit {
		// The stage that failed may have fewer choices than those before it.
		var again *Advice
		again, _, err = placeStages(ctx, r, slices.Concat(stages[failed:], stages[:failed]))
		if err == nil && (again.AllPlaced() || again.Verdict == reason.NoFit) {
			advice = again
		}
	}
	if err != nil {
		return nil, err
	}
	if len(r.stages) > maxStages {
		advice.lowerVerdict(reason.MayFail)
		advice.Warnings = append(advice.Warnings, reason.StagesNotAllTried{})
	}
	return advice, nil
}

// placeStage places the pods of a request all at once. limits may be nil.
func placeStage(ctx context.Context, r *Request, limits map[setKey]nodeCounts) (*Advice, error) {
	p := newPlanner(r)
	p.limits = limits
	p, err := p.placeAll(ctx)
	if err != nil {
		return nil, err
	}
	return p.finish(), nil
}

// placeStages stops at the first stage that has no room, and returns its position. That is 0 too if all have room.
func placeStages(ctx context.Context, r *Request, stages []stage) (_ *Advice, failed int, _ error) {
	var whole *Advice
	var limits map[setKey]nodeCounts
	for i, s := range stages {
		advice, err := placeStage(ctx, r.during(s), limits)
		if err == nil && !advice.AllPlaced() && i > 0 {
			advice, err = retryStageOnAnyNodes(ctx, r.during(s), advice)
		}
		if err != nil {
			return nil, 0, err
		}
		if i == 0 {
			whole = advice
		} else {
			whole.addStage(advice)
		}
		if !advice.AllPlaced() {
			return whole, i, nil
		}
		limits = r.nodesOfSets(whole.Placements)
	}
	return whole, 0, nil
}

// retryStageOnAnyNodes answers for a stage that has no room beside the pods that keep their nodes. Only a refusal without those limits is certain.
func retryStageOnAnyNodes(ctx context.Context, r *Request, limited *Advice) (*Advice, error) {
	free, err := placeStage(ctx, r, nil)
	if err != nil || !free.AllPlaced() {
		return free, err
	}
	limited.setUncertain()
	limited.Warnings = append(limited.Warnings, reason.StageFitsOnlyAlone{})
	return limited, nil
}

// nodesOfSets returns the nodes that each set has been given. It leaves out the sets that must be placed anew in each stage.
func (r *Request) nodesOfSets(placements []*Placement) map[setKey]nodeCounts {
	limits := map[setKey]nodeCounts{}
	for _, placement := range placements {
		if !placement.set.inGang && (placement.Pod.Spec.EveryNode || r.pods[placement.set.position].running != nil) {
			continue
		}
		if limits[placement.set] == nil {
			limits[placement.set] = nodeCounts{}
		}
		limits[placement.set][r.fleet.Number(placement.Node.Name)]++
	}
	return limits
}

// addStage adds the pods of a later stage to the answer for the earlier ones.
func (a *Advice) addStage(later *Advice) {
	known := sets.New[setKey]()
	for _, placement := range a.Placements {
		known.Insert(placement.set)
	}
	for _, placement := range later.Placements {
		if !known.Has(placement.set) {
			a.Placements = append(a.Placements, placement)
		}
	}
	for _, gang := range later.Gangs {
		if !known.Has(setKey{inGang: true, position: gang.position}) {
			a.Gangs = append(a.Gangs, gang)
		}
	}
	for _, update := range later.Updates {
		if !slices.ContainsFunc(a.Updates, func(other *UpdateAdvice) bool { return reflect.DeepEqual(other, update) }) {
			a.Updates = append(a.Updates, update)
		}
	}
	for _, warning := range later.Warnings {
		if !slices.ContainsFunc(a.Warnings, func(other reason.Warning) bool { return reflect.DeepEqual(other, warning) }) {
			a.Warnings = append(a.Warnings, warning)
		}
	}
	slices.SortStableFunc(a.Placements, func(x, y *Placement) int { return x.set.compare(y.set) })
	slices.SortStableFunc(a.Gangs, func(x, y *GangAdvice) int { return x.position - y.position })

	a.lowerVerdict(later.Verdict)
	a.Basis = max(a.Basis, later.Basis)
	if !later.AllPlaced() {
		a.Unplaced = later.Unplaced
		a.Rejections = later.Rejections
		a.NearestMiss = later.NearestMiss
	}
}
