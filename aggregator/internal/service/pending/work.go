package pending

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
)

// explainAll returns one Work for the items of each name and cause, in the order of a List.
func (a *advisor) explainAll(ctx context.Context, items []*item) ([]*Work, error) {
	var all []*Work
	for _, it := range items {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		answer, err := a.explain(ctx, it)
		if err != nil {
			return nil, err
		}
		all = append(all, a.newWork(it, answer))
	}
	slices.SortFunc(all, func(a, b *Work) int {
		return cmp.Or(
			cmp.Compare(a.Cause, b.Cause),
			compareSince(a.Since, b.Since),
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.KueueWorkload, b.KueueWorkload),
		)
	})
	return mergeByName(all), nil
}

// compareSince puts the earlier time first, and an unknown time last.
func compareSince(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// mergeByName adds each work to the first that has the same name and cause.
func mergeByName(all []*Work) []*Work {
	type key struct {
		namespace, name string
		cause           Cause
	}
	var merged []*Work
	firstWith := map[key]*Work{}
	for _, work := range all {
		k := key{namespace: work.Namespace, name: work.Name, cause: work.Cause}
		first := firstWith[k]
		if first == nil {
			firstWith[k] = work
			merged = append(merged, work)
			continue
		}
		first.Pods += work.Pods
		first.Demand.Add(work.Demand)
		first.Workload.Pods = slices.Concat(first.Workload.Pods, work.Workload.Pods)
		first.Workload.Gangs = slices.Concat(first.Workload.Gangs, work.Workload.Gangs)
		first.WaitingPods = append(first.WaitingPods, work.WaitingPods...)
	}
	return merged
}

func (a *advisor) newWork(it *item, answer Answer) *Work {
	work := &Work{Namespace: it.namespace, Name: it.name, Demand: capacity.Demand{}, WaitingPods: it.waiting, Answer: answer}
	if it.queued != nil {
		work.KueueWorkload = it.queued.Name
	}
	counts := map[model.EncodedSpec]int{}
	switch {
	case it.object != nil:
		work.Since = it.object.Created
		work.Workload = it.object.Query.Workload
		for _, spec := range it.object.Query.Specs() {
			counts[model.EncodeSpec(*spec)] += max(1, spec.Count)
		}
	case it.queued != nil && (!isAdmitted(it.queued) || len(it.waiting) == 0):
		work.Since = queuedSince(it.queued)
		work.Workload = queryForWorkload(it.queued, len(it.waiting) > 0).Workload
		reserved := meta.FindStatusCondition(it.queued.Conditions, "QuotaReserved")
		if reserved != nil && reserved.Status == metav1.ConditionFalse {
			work.StatusMessage = reserved.Message
		}
		for _, set := range it.queued.PodSets {
			counts[set.Spec] += set.Count
		}
	default:
		work.Since = it.waiting[0].Created
		work.Workload = queryForPods(it.waiting).Workload
		work.StatusMessage = it.waiting[0].Message
		for _, pod := range it.waiting {
			counts[pod.Spec]++
		}
	}
	for spec, count := range counts {
		if count > 0 {
			work.Pods += count
			work.Demand.Add(a.demandOf(spec, count))
		}
	}
	return work
}

// queuedSince returns when a Workload was created or, if it has run since, evicted.
func queuedSince(w *kueue.Workload) time.Time {
	evicted := meta.FindStatusCondition(w.Conditions, "Evicted")
	if evicted != nil && evicted.Status == metav1.ConditionTrue {
		return evicted.LastTransitionTime.Time
	}
	return w.Created
}
