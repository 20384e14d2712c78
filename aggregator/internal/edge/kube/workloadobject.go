package kube

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// workloadObject is a workload from a file or from the API server. Its pods are worked out only when they are asked for.
type workloadObject struct {
	kind, namespace, name string
	// controller is KIND/NAME, or empty.
	controller string
	created    time.Time
	suspended  bool
	text       []byte
}

// newWorkloadObject takes the object's kind and names from o, since the items of a typed list lack their kind.
func newWorkloadObject(o manifest.Object) (workloadObject, error) {
	var object unstructured.Unstructured
	if err := json.Unmarshal(o.JSON, &object.Object); err != nil {
		return workloadObject{}, err
	}
	object.SetAPIVersion(o.APIVersion)
	object.SetKind(o.Kind)
	object.SetManagedFields(nil)
	text, _ := json.Marshal(object.Object) // It was decoded from JSON a moment ago.
	controller := ""
	if owner := metav1.GetControllerOf(&object); owner != nil {
		controller = owner.Kind + "/" + owner.Name
	}
	return workloadObject{
		controller: controller,
		kind:       o.Kind,
		namespace:  cmp.Or(o.Namespace, corev1.NamespaceDefault),
		name:       o.Name,
		created:    object.GetCreationTimestamp().Time,
		suspended:  isSuspended(object.Object) && !hasFinished(object.Object),
		text:       text,
	}, nil
}

// isSuspended reads spec.suspend, Kubeflow's spec.runPolicy.suspend, and the phase that suspending a Volcano Job gives it.
// A field that is missing or of another type counts as not set.
func isSuspended(object map[string]any) bool {
	suspend, _, _ := unstructured.NestedBool(object, "spec", "suspend")
	byRunPolicy, _, _ := unstructured.NestedBool(object, "spec", "runPolicy", "suspend")
	phase, _, _ := unstructured.NestedString(object, "status", "state", "phase")
	return suspend || byRunPolicy || phase == "Aborted"
}

// finalConditions are the conditions with which the kinds of job say that they have ended.
var finalConditions = []any{"Complete", "Completed", "Succeeded", "Failed"}

func hasFinished(object map[string]any) bool {
	conditions, _, _ := unstructured.NestedSlice(object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["status"] == "True" && slices.Contains(finalConditions, condition["type"])
	})
}

// read works out the workload's pods, with the fleet's WorkloadKinds and runtimes.
func (o workloadObject) read(fleet cache.Snapshot) *cluster.Workload {
	workload := &cluster.Workload{
		Namespace:  o.namespace,
		Name:       o.kind + "/" + o.name,
		Controller: o.controller,
		Created:    o.created,
		Suspended:  o.suspended,
	}
	files := []manifest.File{{Name: o.kind + " " + o.name, Content: o.text}}
	reading, err := manifest.Read(files, o.namespace, manifest.FleetOf(fleet))
	if err != nil {
		workload.Invalid = err
		return workload
	}
	workload.Query, workload.Invalid = message.ParseQuery(reading.Request)
	return workload
}
