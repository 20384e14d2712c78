package pending

import (
	"cmp"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// WorkloadIndex has Kueue's Workloads that have not finished, by their own KIND/NAME and by those of their owners.
type WorkloadIndex map[kubeobject.Meta]*kueue.Workload

// NewWorkloadIndex indexes the Workloads of a namespace. The empty namespace stands for all.
func NewWorkloadIndex(objects *kubeobject.Store, namespace string) WorkloadIndex {
	index := WorkloadIndex{}
	for w := range kubeobject.List[*kueue.Workload](objects, namespace) {
		if w.Finished() {
			continue
		}
		index[kubeobject.Meta{Namespace: w.Namespace, Name: w.Kind() + "/" + w.Name}] = w
		for _, owner := range w.Owners {
			key := kubeobject.Meta{Namespace: w.Namespace, Name: owner}
			// Of an owner's several Workloads, the one with quota has the pods.
			if index[key] == nil || w.HasQuota() {
				index[key] = w
			}
		}
	}
	return index
}

// ofObject returns the Workload of an object, or nil. name is KIND/NAME.
func (index WorkloadIndex) ofObject(namespace, name string) *kueue.Workload {
	if w := index[kubeobject.Meta{Namespace: namespace, Name: name}]; w != nil {
		return w
	}
	// A TrainJob runs as a JobSet of the same name.
	if jobSet, isJobSet := strings.CutPrefix(name, "JobSet/"); isJobSet {
		return index[kubeobject.Meta{Namespace: namespace, Name: "TrainJob/" + jobSet}]
	}
	return nil
}

// OfPod returns the Workload that a pod is part of, or nil.
func (index WorkloadIndex) OfPod(p *cluster.Pod) *kueue.Workload {
	if len(index) == 0 {
		return nil
	}
	return cmp.Or(
		index.ofObject(p.Namespace, "Pod/"+p.BareName),
		index.ofObject(p.Namespace, "Workload/"+p.KueueWorkload),
		index.ofObject(p.Namespace, p.Workload),
		index.ofObject(p.Namespace, p.Parent),
	)
}
