package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// This file finds the runtimes that hold the pod templates of TrainJobs and InferenceServices.

// maxRuntimeBytes bounds the runtimes that one request reads, since many short objects can name one long runtime.
const maxRuntimeBytes = 32 << 20

var runtimeKinds = []string{"TrainingRuntime", "ClusterTrainingRuntime", "ServingRuntime", "ClusterServingRuntime"}

// A foundRuntime is a runtime of the files or of the fleet.
type foundRuntime struct {
	kubeobject.Runtime
	kind string
}

// path stands for the runtime's spec in the errors about a workload that uses the runtime.
func (f *foundRuntime) path() string { return f.kind + " " + clip(f.Name) + ": spec" }

// runtimesIn returns the runtimes of one kind that the workloads of a namespace can use, in order of name.
func runtimesIn(store *kubeobject.Store, namespace, kind string) []*foundRuntime {
	namespace = cmp.Or(namespace, corev1.NamespaceDefault)
	var found []*foundRuntime
	add := func(runtime kubeobject.Runtime) { found = append(found, &foundRuntime{Runtime: runtime, kind: kind}) }
	switch kind {
	case "TrainingRuntime":
		for object := range kubeobject.List[*kubeobject.TrainingRuntime](store, namespace) {
			add(object.Runtime)
		}
	case "ClusterTrainingRuntime":
		for object := range kubeobject.List[*kubeobject.ClusterTrainingRuntime](store, "") {
			add(object.Runtime)
		}
	case "ServingRuntime":
		for object := range kubeobject.List[*kubeobject.ServingRuntime](store, namespace) {
			add(object.Runtime)
		}
	case "ClusterServingRuntime":
		for object := range kubeobject.List[*kubeobject.ClusterServingRuntime](store, "") {
			add(object.Runtime)
		}
	}
	return found
}

// runtimeNamed returns the runtime of the first of the kinds that has one of the name, or nil.
func (r *requestReader) runtimeNamed(namespace, name string, kinds ...string) *foundRuntime {
	for _, kind := range kinds {
		candidates := runtimesIn(r.runtimes, namespace, kind)
		at := slices.IndexFunc(candidates, func(candidate *foundRuntime) bool { return candidate.Name == name })
		if at >= 0 {
			return candidates[at]
		}
		r.needsFleet = true
	}
	return nil
}

// decodeRuntime decodes a runtime's spec for a workload, which gets the spec's unknown fields.
func (r *requestReader) decodeRuntime(c *customWorkload, found *foundRuntime, spec any, ignored []string) *Error {
	r.runtimeBytes += len(found.Spec)
	if r.runtimeBytes > maxRuntimeBytes {
		return badField("", "past the limit of %d MiB of runtimes for the workloads of one request", maxRuntimeBytes>>20)
	}
	unknown, bad := decodeChecked(found.Spec, spec)
	for _, field := range withoutIgnored(unknown, ignored) {
		c.unknownFields = append(c.unknownFields, found.path()+"."+field)
	}
	return bad.under(found.path())
}
