package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file finds the pods that a workload has already, so that advice counts only the change.

// UpdateAdvice says how a workload that has pods already would be updated.
type UpdateAdvice struct {
	Namespace string
	// Workload is KIND/NAME.
	Workload string
	Strategy model.UpdateStrategy
	// ScalesToZero is set when the running pods stop and none follows them.
	ScalesToZero bool
	// Kept counts the running pods that stay, and Replaced those that go.
	Kept, Replaced int
	// Started counts the new pods that have a place, and Unplaced those that have none.
	Started, Unplaced int
	// MayStallAt is the earliest new pod, counted from 1, that may find no place. It is 0 if the update is sure to finish.
	MayStallAt int
}

// runningWorkload is the pods that a workload has already.
type runningWorkload struct {
	*model.Update
	// current has the pods that the controller keeps, and old those that it replaces. Both are in order of name.
	current, old []index.PodOnNode
	// waiting has the pods without a node. The request's replicas stand for them.
	waiting []*model.Pod
	// isAmbiguous is set when it is unknown whether some pod was made from the template.
	isAmbiguous bool
}

// findRunning returns nil for a workload that has no pods. A pod is current if it matches the template at least as well as leastMatch.
func findRunning(spec *model.PodSpec, fleet cache.Snapshot, leastMatch model.Match) (*runningWorkload, error) {
	update := spec.Update
	if update == nil {
		return nil, nil
	}
	namespace := spec.NamespaceOrDefault()
	pods := fleet.PodsOfWorkload(namespace, update.Workload)
	belongs := func(pod *model.Pod) bool { return pod.Workload == update.Workload }
	if update.Selector != "" {
		selector, err := model.NewPodSelector(&update.Selector, spec, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("update.selector: %w", err)
		}
		belongs = func(pod *model.Pod) bool { return pod.Namespace() == namespace && selector.Match(pod) == model.Yes }
		pods = slices.DeleteFunc(fleet.PodsMaybeSelected(&selector), func(pod index.PodOnNode) bool { return !belongs(pod.Pod) })
	}
	slices.SortFunc(pods, func(a, b index.PodOnNode) int { return cmp.Compare(a.Name, b.Name) })
	running := &runningWorkload{Update: update}
	for _, pod := range pods {
		if pod.Held || pod.Fate != model.Active {
			continue
		}
		match := pod.TemplateDigest.IsFrom(update.TemplateDigest)
		if update.Strategy == model.OnDelete {
			match = model.Yes
		}
		running.isAmbiguous = running.isAmbiguous || match == model.Maybe
		if match >= leastMatch {
			running.current = append(running.current, pod)
		} else {
			running.old = append(running.old, pod)
		}
	}
	running.waiting = slices.DeleteFunc(fleet.WaitingPods(namespace), func(pod *model.Pod) bool {
		isSamePod := pod.Workload == "" && "Pod/"+strings.TrimPrefix(pod.Name, namespace+"/") == update.Workload
		return !belongs(pod) && !isSamePod
	})
	if len(running.current)+len(running.old)+len(running.waiting) == 0 {
		return nil, nil
	}
	running.Update = update.InPods(running.replicas(spec))
	return running, nil
}

// replicas returns how many pods the workload is to have.
func (w *runningWorkload) replicas(spec *model.PodSpec) int {
	if w.KeepsReplicas || spec.EveryNode {
		return len(w.current) + len(w.old) + len(w.waiting)
	}
	return max(1, spec.Count)
}

// blockingPod returns a pod that the controller waits for before it goes on with the update, or nil.
func (w *runningWorkload) blockingPod(replicas int) *model.Pod {
	isOrdered := strings.HasPrefix(w.Workload, "StatefulSet/") && !w.Parallel
	for _, pod := range w.waiting {
		isOutdated := w.TemplateDigest != "" && pod.TemplateDigest.IsFrom(w.TemplateDigest) == model.No
		if isOutdated && (isOrdered || w.Strategy == model.OnDelete) {
			return pod
		}
	}
	var mustBeReady []index.PodOnNode
	switch {
	case isOrdered && len(w.current) < replicas:
		mustBeReady = slices.Concat(w.current, w.old)
	case w.Strategy == model.RollingUpdate && len(w.old) > 0:
		mustBeReady = w.current
	}
	for _, pod := range mustBeReady {
		if pod.NotReady {
			return pod.Pod
		}
	}
	return nil
}

// templateOf returns a pod like one that runs. It returns nil if that pod's spec is unknown or its claims are gone.
func (r *Request) templateOf(example *model.Pod) *podInfo {
	if example.Shape == nil {
		return nil
	}
	spec := example.Spec.Decode()
	spec.Labels = example.Labels
	scratch := r.clone()
	scratch.allPods = nil
	pod, _ := scratch.preparePod(spec)
	return pod
}

// withCurrentLabels gives a template whose pods run already the labels that the controller generated for those pods.
func (w *runningWorkload) withCurrentLabels(spec *model.PodSpec) *model.PodSpec {
	if len(w.current) == 0 {
		return spec
	}
	relabelled := *spec
	relabelled.Labels = maps.Clone(spec.Labels)
	for key, value := range spec.Labels {
		if actual, has := w.current[0].Labels[key]; has && model.IsGeneratedLabelValue(value) {
			relabelled.Labels[key] = actual
		}
	}
	return &relabelled
}

// startUpdate returns the pods that a pod's workload has already, or nil, and frees the quota of those that wait.
// A hold needs room that is free now, so it updates nothing.
func (p *planner) startUpdate(pod *podInfo) *runningWorkload {
	if pod.running == nil || p.forHold {
		return nil
	}
	for _, waiting := range pod.running.waiting {
		if !slices.Contains(p.cluster.Stopped, waiting) {
			p.cluster.Stopped = append(p.cluster.Stopped, waiting)
		}
	}
	return pod.running
}

// podsThatOtherUpdatesMayStop returns the running pods whose room the request's other workloads may yet free. Those are the old pods
// of a workload that has not been updated yet, and every pod of a workload that is scaled down, since its controller chooses among them.
func (p *planner) podsThatOtherUpdatesMayStop(own *podInfo) []index.PodOnNode {
	if p.forHold {
		return nil
	}
	var pods []index.PodOnNode
	for _, other := range p.pods {
		if other.running == nil || other.position == own.position {
			continue
		}
		pods = append(pods, other.running.old...)
		scalesDown := len(other.running.current) > other.Count || other.running.ScalesToZero
		if scalesDown && !other.Spec.EveryNode {
			pods = append(pods, other.running.current...)
		}
	}
	stopped := sets.New(p.cluster.Stopped...)
	return slices.DeleteFunc(pods, func(pod index.PodOnNode) bool { return stopped.Has(pod.Pod) })
}

// update places the new pods of a workload that has pods already.
func (p *planner) update(ctx context.Context, pod *podInfo, running *runningWorkload, isLast bool) (err error) {
	firstAssignment := len(p.assignments)
	switch {
	case running.ScalesToZero:
		p.scaleToZero(pod, running)
		return nil
	case pod.Spec.EveryNode:
		err = p.placeOnEveryNode(ctx, pod, running, isLast)
	case isStatefulSet(pod):
		err = p.placeStatefulSet(ctx, pod, running, isLast)
	default:
		err = p.rollOut(ctx, pod, running)
	}
	if blocking := running.blockingPod(pod.Count); blocking != nil {
		p.doubtSince(firstAssignment, reason.UpdateWaitsForPod{Workload: running.Workload, Pod: blocking.Name})
		p.lowerVerdict(reason.MayFail)
		p.warn(reason.UpdateIsBlocked{Workload: running.Workload, Pod: blocking.Name})
	}
	return err
}

// scaleToZero stops all of a workload's pods.
func (p *planner) scaleToZero(pod *podInfo, running *runningWorkload) {
	all := slices.Concat(running.current, running.old)
	p.stopOldPods(all)
	p.reportUpdate(pod, &runningWorkload{Update: running.Update, old: all}, 0, 0)
}

// reportUpdate adds an update to the answer, unless the workload has no running pod. It returns that update. running may be nil.
func (p *planner) reportUpdate(pod *podInfo, running *runningWorkload, started, unplaced int) *UpdateAdvice {
	if running == nil || len(running.current)+len(running.old) == 0 {
		return &UpdateAdvice{}
	}
	update := &UpdateAdvice{
		Namespace:    pod.Pod.Namespace(),
		Workload:     running.Workload,
		Strategy:     running.Strategy,
		ScalesToZero: running.ScalesToZero,
		Kept:         len(running.current),
		Replaced:     len(running.old),
		Started:      started,
		Unplaced:     unplaced,
	}
	if unplaced > 0 {
		update.MayStallAt = started + 1
	}
	p.advice.Updates = append(slices.Clip(p.advice.Updates), update)
	return update
}
