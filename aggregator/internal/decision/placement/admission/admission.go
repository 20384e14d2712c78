// Package admission gives a new pod what the API server's default admission plugins give it, and says when they refuse it.
// Quotas depend on the pods before it, so package rules has those.
package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Result is a pod as the API server would store it.
type Result struct {
	// Pod has its Refusal set if the API server would refuse it.
	Pod      *workload.PodSet
	Doubts   []reason.Doubt
	Warnings []reason.Warning
	// PriorityUnknown is set when the pod's PriorityClass was not given.
	PriorityUnknown bool
}

// admitter has the pod while the steps change it.
type admitter struct {
	kubeobject.Lookup
	spec            model.PodSpec
	warnings        []reason.Warning
	priorityUnknown bool
}

// Admit applies the cluster's objects to a pod. It fails only for a spec that is invalid whatever the cluster has.
func Admit(spec *model.PodSpec, objects *kubeobject.Store) (Result, error) {
	given, err := workload.New(spec)
	if err != nil || spec.Created {
		return Result{Pod: given}, err
	}
	a := &admitter{Lookup: kubeobject.Lookup{Store: objects}, spec: *spec}
	a.checkNamespace()
	a.applyLimitRangeDefaults(given)
	a.applyPriorityClass()
	a.addDefaultTolerations()
	a.applyRuntimeClass()
	a.applyNetworks()
	a.applyHAMiDefaults()

	pod, err := workload.New(&a.spec)
	if err != nil {
		// The spec was valid, and only the containers' requests have grown since.
		a.refuse(reason.DefaultsExceedPodResources{})
		pod = given
	}
	a.refuse(CheckLimitRanges(pod, objects))
	pod.Refusal = a.Refusal
	return Result{Pod: pod, Doubts: a.Doubts, Warnings: a.warnings, PriorityUnknown: a.priorityUnknown}, nil
}

// refuse keeps the first cause. cause may be nil.
func (a *admitter) refuse(cause reason.Cause) {
	if a.Refusal == nil {
		a.Refusal = cause
	}
}

func (a *admitter) checkNamespace() {
	name := a.spec.NamespaceOrDefault()
	namespace := kubeobject.Get[*kubeobject.Namespace](a.Store, "", name)
	switch {
	case namespace != nil && namespace.Terminating:
		a.refuse(reason.NamespaceTerminating{Namespace: name})
	case namespace == nil && a.spec.Namespace != "" && a.Coverage(namespace.Kind()) == kubeobject.Complete:
		a.warnings = append(a.warnings, reason.NamespaceDoesNotExist{Namespace: name})
	}
}

// addDefaultTolerations lets a pod stay for a while on a node that is not ready or is unreachable.
func (a *admitter) addDefaultTolerations() {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covers := func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}
		if !slices.ContainsFunc(a.spec.Tolerations, covers) {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}
			a.spec.Tolerations = append(slices.Clip(a.spec.Tolerations), toleration)
		}
	}
}
