package pending

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// item is what gets one answer: one of Kueue's Workloads with its pods, a suspended object that has no Workload,
// or the waiting pods of any other workload.
type item struct {
	namespace string
	// name is KIND/NAME. The Workloads of a Deployment's pods are items with the same name.
	name   string
	queued *kueue.Workload
	object *cluster.Workload
	// waiting has the pods without a node, the oldest first.
	waiting []*cluster.Pod
	// hasStarted is set when a pod of queued runs, or has run.
	hasStarted bool
}

// waits is false for an admitted Workload of which no pod waits.
func (it *item) waits() bool {
	return it.queued == nil || !isAdmitted(it.queued) || len(it.waiting) > 0
}

func isAdmitted(w *kueue.Workload) bool { return w.HasQuota() && len(w.PendingChecks) == 0 }

func hasStarted(p *cluster.Pod) bool { return p.Node != "" && p.Fate != model.Rejected }

// ownerOf returns the KIND/NAME of the object that a user knows a pod by.
func ownerOf(p *cluster.Pod) string { return cmp.Or(p.Parent, p.Workload, "Pod/"+p.BareName) }

// findItems returns the items of a namespace. Each pod, Workload and suspended object is in at most one of them.
func (s *Service) findItems(objects *kubeobject.Store, namespace string, suspended []*cluster.Workload) []*item {
	var items []*item
	byWorkload := map[*kueue.Workload]*item{}
	for w := range kubeobject.List[*kueue.Workload](objects, namespace) {
		if !w.Finished() {
			byWorkload[w] = &item{namespace: w.Namespace, name: s.nameOf(w), queued: w}
			items = append(items, byWorkload[w])
		}
	}

	index := NewWorkloadIndex(objects, namespace)
	byName := map[kubeobject.Meta]*item{}
	for _, object := range withoutChildren(suspended) {
		if index.ofObject(object.Namespace, object.Name) == nil && index.ofObject(object.Namespace, object.Controller) == nil {
			it := &item{namespace: object.Namespace, name: object.Name, object: object}
			byName[kubeobject.Meta{Namespace: object.Namespace, Name: object.Name}] = it
			items = append(items, it)
		}
	}

	for _, pod := range s.cluster.PodsWhere(func(p *cluster.Pod) bool { return namespace == "" || p.Namespace == namespace }) {
		it := byWorkload[index.OfPod(pod)]
		if it != nil && hasStarted(pod) {
			it.hasStarted = true
		}
		if !pod.AwaitsNode() {
			continue
		}
		key := kubeobject.Meta{Namespace: pod.Namespace, Name: ownerOf(pod)}
		it = cmp.Or(it, byName[key])
		if it == nil {
			it = &item{namespace: key.Namespace, name: key.Name}
			byName[key] = it
			items = append(items, it)
		}
		it.waiting = append(it.waiting, pod)
	}
	for _, it := range items {
		slices.SortFunc(it.waiting, func(a, b *cluster.Pod) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	}
	return items
}

// withoutChildren leaves out the objects whose controller is suspended too, such as the Jobs of a JobSet.
func withoutChildren(suspended []*cluster.Workload) []*cluster.Workload {
	isSuspended := map[kubeobject.Meta]bool{}
	for _, object := range suspended {
		isSuspended[kubeobject.Meta{Namespace: object.Namespace, Name: object.Name}] = true
	}
	return slices.DeleteFunc(slices.Clone(suspended), func(object *cluster.Workload) bool {
		return isSuspended[kubeobject.Meta{Namespace: object.Namespace, Name: object.Controller}]
	})
}

// nameOf returns the KIND/NAME of the object that a user knows a Workload by.
func (s *Service) nameOf(w *kueue.Workload) string {
	for _, owner := range w.Owners {
		if !strings.HasPrefix(owner, "Pod/") {
			return owner
		}
	}
	if len(w.Owners) != 1 {
		return w.Kind() + "/" + w.Name
	}
	if pod := s.cluster.Pod(w.Namespace + "/" + strings.TrimPrefix(w.Owners[0], "Pod/")); pod != nil {
		return ownerOf(pod)
	}
	return w.Owners[0]
}
