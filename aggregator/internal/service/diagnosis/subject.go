package diagnosis

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
)

var kueueWorkloadKind = new(kueue.Workload).Kind()

// subject is the live objects that a target names.
type subject struct {
	pending.Subject
	// lookupErr says why the workload's own object, or Kueue's Workloads, could not be read.
	lookupErr error
}

// findSubject finds the target's object, its Workloads in Kueue, and its pods.
func (s *Service) findSubject(ctx context.Context, target Target) subject {
	found := subject{Subject: pending.Subject{Namespace: target.Namespace}}
	snapshot := s.cluster.Fleet.Snapshot()
	namesPod := target.allowsKind("Pod") && s.cluster.Pod(target.Namespace+"/"+target.Name) != nil
	if !namesPod {
		ref := cluster.WorkloadRef{Namespace: target.Namespace, Group: target.Group, Kind: target.Kind, Name: target.Name}
		found.Object, found.lookupErr = s.cluster.FindWorkload(ctx, ref)
		found.Workloads = kueueWorkloadsOf(target, found.Object, snapshot.Objects)
	}
	if target.allowsKind(kueueWorkloadKind) {
		found.lookupErr = cmp.Or(found.lookupErr, s.cluster.WatchFault(kueueWorkloadKind))
	}
	selectors := podSelectorsOf(found.Object)
	queued := pending.NewWorkloadIndex(snapshot.Objects, target.Namespace)
	found.Pods = s.cluster.PodsWhere(func(p *cluster.Pod) bool {
		if p.Namespace != target.Namespace {
			return false
		}
		isOwned := target.matches(p.BareName, p.Workload) || target.is(p.Parent)
		isSelected := slices.ContainsFunc(selectors, func(selector model.PodSelector) bool { return selector.Match(p.Pod) == model.Yes })
		return isOwned || isSelected || slices.Contains(found.Workloads, queued.OfPod(p))
	})
	return found
}

// kueueWorkloadsOf returns the Workloads that have not finished, and that are the target or belong to it.
// A suspended object, such as the Job of a JobSet, also has the Workloads of its controller. object may be nil.
func kueueWorkloadsOf(target Target, object *cluster.Workload, objects *kubeobject.Store) []*kueue.Workload {
	var workloads []*kueue.Workload
	for w := range kubeobject.List[*kueue.Workload](objects, target.Namespace) {
		isNamed := target.is(w.Kind()+"/"+w.Name) || slices.ContainsFunc(w.Owners, target.is)
		isOfController := object != nil && object.Suspended && slices.Contains(w.Owners, object.Controller)
		if (isNamed || isOfController) && !w.Finished() {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// podSelectorsOf returns the selectors by which advice finds the running pods of an object, which may be nil.
func podSelectorsOf(object *cluster.Workload) []model.PodSelector {
	if object == nil {
		return nil
	}
	var selectors []model.PodSelector
	for _, spec := range object.Query.Specs() {
		if spec.Update == nil || spec.Update.Selector == "" {
			continue
		}
		// Advice on the object reports a selector that cannot be read.
		selector, err := model.NewPodSelector(&spec.Update.Selector, spec, nil, nil)
		if err == nil {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}
