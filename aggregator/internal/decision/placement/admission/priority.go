package admission

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// builtInPriorities has the classes that every cluster has.
var builtInPriorities = map[string]int32{
	"system-cluster-critical": 2_000_000_000,
	"system-node-critical":    2_000_001_000,
}

func (a *admitter) applyPriorityClass() {
	class := a.priorityClass()
	if class == nil {
		a.priorityUnknown = a.spec.Priority == nil
		return
	}
	policy := cmp.Or(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	conflict := reason.FieldConflictsWithClass{Kind: class.Kind(), Class: class.Name}
	switch {
	case a.spec.Priority != nil && *a.spec.Priority != class.Value:
		conflict.Field = "priority"
		a.refuse(conflict)
	case a.spec.PreemptionPolicy != "" && a.spec.PreemptionPolicy != policy:
		conflict.Field = "preemptionPolicy"
		a.refuse(conflict)
	}
	a.spec.PriorityClass = class.Name
	a.spec.Priority = new(class.Value)
	a.spec.PreemptionPolicy = policy
}

// priorityClass returns the pod's class. It returns a class without a name if there is no
// default, and nil if the pod names a class that is missing.
func (a *admitter) priorityClass() *kubeobject.PriorityClass {
	name := a.spec.PriorityClass
	if value, builtIn := builtInPriorities[name]; builtIn {
		return &kubeobject.PriorityClass{Meta: kubeobject.Meta{Name: name}, Value: value}
	}
	if name != "" {
		return kubeobject.Require[*kubeobject.PriorityClass](&a.Lookup, "", name)
	}
	// Of several global defaults, the lowest counts.
	lowest := &kubeobject.PriorityClass{}
	for class := range kubeobject.List[*kubeobject.PriorityClass](a.Store, "") {
		if class.GlobalDefault && (lowest.Name == "" || class.Value < lowest.Value) {
			lowest = class
		}
	}
	return lowest
}
