package pending

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// explain says why one item waits. It fails only when ctx ends.
func (a *advisor) explain(ctx context.Context, it *item) (Answer, error) {
	switch {
	case it.object != nil:
		return a.explainSuspended(ctx, it.object)
	case it.queued == nil:
		return a.explainPods(ctx, it.waiting)
	case isAdmitted(it.queued) && len(it.waiting) > 0:
		return a.explainAdmitted(ctx, it)
	}
	return a.explainWorkload(ctx, it)
}

// explainSuspended explains a suspended object for which no Workload of Kueue is known.
func (a *advisor) explainSuspended(ctx context.Context, object *cluster.Workload) (Answer, error) {
	if object.Invalid != nil {
		return Answer{Cause: Suspended, OnceResumed: Undecided, Invalid: object.Invalid}, nil //nolint:nilerr // The fault of the object is part of the answer.
	}
	specs := object.Query.Specs()
	fleet := a.fleet
	if !slices.ContainsFunc(specs, func(spec *model.PodSpec) bool { return spec.Queue != nil }) {
		// Kueue gives its default queue only to an object that is being created.
		defaultQueue := &kueue.LocalQueue{Meta: kubeobject.Meta{Namespace: object.Namespace, Name: "default"}}
		fleet.Objects = fleet.Objects.Without(kubeobject.KeyOf(defaultQueue))
	}
	answer, err := a.advise(ctx, fleet, object.Query, "suspended")
	// Kueue suspends the jobs that it queues as a whole. It suspends neither a CronJob nor an object whose pods it gates.
	isQueuedWhole := func(spec *model.PodSpec) bool { return spec.Queue != nil && spec.Queue.Unit != model.EachPod }
	if strings.HasPrefix(object.Name, "CronJob/") || !slices.ContainsFunc(specs, isQueuedWhole) {
		answer.OnceResumed = answer.Cause
		answer.Cause = Suspended
	}
	return answer, err
}

// explainWorkload explains a Workload by its own pod sets.
func (a *advisor) explainWorkload(ctx context.Context, it *item) (Answer, error) {
	w := it.queued
	if w.HasQuota() && len(w.PendingChecks) > 0 {
		return Answer{Cause: AdmissionCheck, Queue: waitingForChecks(w)}, nil
	}
	query := queryForWorkload(w, len(it.waiting) > 0)
	if w.HasQuota() {
		return a.advise(ctx, a.fleet, query, fmt.Sprint("admitted", w.Priority, w.Admission))
	}
	if a.preview == nil {
		a.preview = placement.NewQueuePreview(a.fleet)
	}
	decided := a.preview.Decide(query.Workload, w)
	if decided == nil {
		return a.advise(ctx, a.fleet, query, "invalid")
	}
	// A Workload that lacks the quota for all of its pods may have enough for its minimum.
	_, lacksQuota := decided.Refusal.(queueing.QuotaShort)
	mayShrink := lacksQuota && slices.ContainsFunc(query.Specs(), func(spec *model.PodSpec) bool { return spec.Elastic != nil })
	if decided.Refusal != nil && !mayShrink {
		return Answer{Cause: causeInQueue(decided), Queue: decided}, nil
	}
	standing := fmt.Sprint("queued", w.Priority, decided.Flavors, decided.Doubts)
	if mayShrink && a.hasStrictOrder(decided.ClusterQueue) {
		// The smaller Workload may still be behind an earlier one.
		standing += w.Created.String()
	}
	return a.advise(ctx, a.fleet, query, standing)
}

func (a *advisor) hasStrictOrder(clusterQueue string) bool {
	return kubeobject.Get[*kueue.ClusterQueue](a.fleet.Objects, "", clusterQueue).StrictFIFO
}

// waitingForChecks describes a Workload that has quota, and admission checks that are not ready.
func waitingForChecks(w *kueue.Workload) *placement.QueueAdvice {
	queue := &placement.QueueAdvice{
		Namespace:       w.Namespace,
		LocalQueue:      w.Queue,
		ClusterQueue:    w.Admission.ClusterQueue,
		State:           placement.Undecided,
		AlreadyAdmitted: true,
	}
	for _, set := range w.PodSets {
		queue.Pods += set.Count
		queue.Flavors = slices.AppendSeq(queue.Flavors, maps.Values(w.Admission.Flavors[set.Name]))
	}
	slices.Sort(queue.Flavors)
	queue.Flavors = slices.Compact(queue.Flavors)
	for _, check := range w.PendingChecks {
		queue.Doubts = append(queue.Doubts, queueing.AdmissionCheckPending{Check: check})
	}
	return queue
}

// explainAdmitted explains an admitted Workload that has pods without a node.
func (a *advisor) explainAdmitted(ctx context.Context, it *item) (Answer, error) {
	ofPods, err := a.explainPods(ctx, it.waiting)
	ofPods.AdmittedBy = it.queued.Admission.ClusterQueue
	stillGated := ofPods.Cause == Gated && it.waiting[0].GatedByKueue
	// Advice on the whole Workload would count its running pods twice.
	if err != nil || it.hasStarted || (ofPods.Cause != NoPlace && !stillGated) {
		return ofPods, err
	}
	whole, err := a.explainWorkload(ctx, it)
	if stillGated || whole.Cause == NoPlace || whole.Cause == KubeletsReject {
		return whole, err
	}
	return ofPods, err
}

// explainPods explains the waiting pods of one workload: the oldest by itself, and then all together if that one has a place.
func (a *advisor) explainPods(ctx context.Context, waiting []*cluster.Pod) (Answer, error) {
	ungated := slices.DeleteFunc(slices.Clone(waiting), func(p *cluster.Pod) bool { return len(p.PendingSpec.SchedulingGates) > 0 })
	if len(ungated) == 0 {
		return Answer{Cause: Gated, Gates: waiting[0].PendingSpec.SchedulingGates}, nil
	}
	oldest, err := a.explainPod(ctx, ungated[0])
	hasPlace := oldest.Advice != nil && oldest.Advice.AllPlaced()
	if err != nil || !hasPlace || len(ungated) == 1 || slices.ContainsFunc(ungated, hasOwnPlace) {
		return oldest, err
	}
	together, err := a.advise(ctx, a.fleet, queryForPods(ungated), "pods")
	if together.Cause != NoPlace {
		return oldest, err
	}
	together.FailsOnlyTogether = true
	return together, err
}

// hasOwnPlace reports whether room is kept for a pod, so that the pod shares its advice with no other.
func hasOwnPlace(p *cluster.Pod) bool { return p.HoldRef != nil || p.NominatedNode != "" }

func (a *advisor) explainPod(ctx context.Context, p *cluster.Pod) (Answer, error) {
	if !hasOwnPlace(p) {
		return a.advise(ctx, a.fleet, placement.Query{Workload: workload.Workload{Pods: []*model.PodSpec{p.PendingSpec}}}, "pods")
	}
	advised, err := advice.New(a.cluster).ForWaitingPod(ctx, p)
	if errors.Is(err, service.ErrInvalid) {
		return Answer{Cause: Undecided, Invalid: err}, nil
	}
	if err != nil {
		return Answer{}, err
	}
	return answerOfAdvice(advised), nil
}

// queryForPods asks about pods together. Pods with equal specs become one pod set, with the labels of the first.
func queryForPods(pods []*cluster.Pod) placement.Query {
	var query placement.Query
	bySpec := map[model.EncodedSpec]*model.PodSpec{}
	for _, pod := range pods {
		if bySpec[pod.Spec] == nil {
			spec := pod.Spec.Decode()
			spec.Name = pod.BareName
			spec.Labels = pod.Labels
			bySpec[pod.Spec] = spec
			query.Pods = append(query.Pods, spec)
		}
		bySpec[pod.Spec].Count++
	}
	return query
}
