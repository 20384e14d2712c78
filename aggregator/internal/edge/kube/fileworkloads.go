package kube

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file keeps the workloads of a fleet's files, to explain why they lack pods.

// builtInWorkloadKinds returns the kinds that need no WorkloadKind, each as KIND.GROUP.
var builtInWorkloadKinds = sync.OnceValue(func() (kinds []string) {
	for _, kind := range manifest.WorkloadKinds(nil) {
		kinds = append(kinds, kind.Kind+"."+kind.Group)
	}
	return kinds
})

// groupKindOf returns an object's KIND.GROUP.
func groupKindOf(o manifest.Object) string {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind().String()
}

func (l *loader) workload(o manifest.Object) error {
	object, err := newWorkloadObject(o)
	if err != nil {
		return objectError(o, err)
	}
	l.workloads[objectKey{kind: groupKindOf(o), namespace: object.namespace, name: o.Name}] = object
	return nil
}

// customObject keeps an object of an unknown kind if a WorkloadKind could describe that kind.
func (l *loader) customObject(o manifest.Object) error {
	if !isCustomGroup(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group) {
		return nil
	}
	return l.workload(o)
}

// FindWorkload implements cluster.WorkloadSource.
func (f *Files) FindWorkload(_ context.Context, fleet cache.Snapshot, ref cluster.WorkloadRef) (*cluster.Workload, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, kind := range kindsMatching(ref, fleet) {
		object, found := f.workloads[objectKey{kind: kind.Kind + "." + kind.Group, namespace: ref.Namespace, name: ref.Name}]
		if found {
			return object.read(fleet), nil
		}
	}
	return nil, nil
}

// SuspendedWorkloads implements cluster.WorkloadSource. It leaves out CronJobs, since a suspended schedule has no work that waits.
func (f *Files) SuspendedWorkloads(ctx context.Context, fleet cache.Snapshot, namespace string) ([]*cluster.Workload, error) {
	isListed := map[string]bool{}
	for _, kind := range manifest.WorkloadKinds(fleet.Definitions) {
		isListed[kind.Kind+"."+kind.Group] = kind.Kind != "CronJob"
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var suspended []*cluster.Workload
	for key, object := range f.workloads {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		inNamespace := namespace == "" || key.namespace == namespace
		if object.suspended && inNamespace && isListed[key.kind] {
			suspended = append(suspended, object.read(fleet))
		}
	}
	return suspended, nil
}
