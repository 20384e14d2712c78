package admission

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func (a *admitter) applyRuntimeClass() {
	const kind = "RuntimeClass"
	if a.spec.RuntimeClass == "" {
		// Only a manifest goes to the API server as it is written. Other requests may state an overhead directly.
		if len(a.spec.Overhead) > 0 && a.spec.NeedsKubelet {
			a.refuse(reason.FieldConflictsWithClass{Field: "overhead", Kind: kind})
		}
		return
	}
	class := kubeobject.Require[*kubeobject.RuntimeClass](&a.Lookup, "", a.spec.RuntimeClass)
	if class == nil {
		a.spec.GetsTolerations = true
		return
	}
	if len(a.spec.Overhead) > 0 && !maps.EqualFunc(a.spec.Overhead, class.Overhead, resource.Quantity.Equal) {
		a.refuse(reason.FieldConflictsWithClass{Field: "overhead", Kind: kind, Class: class.Name})
	}
	if labels.Conflicts(a.spec.NodeSelector, class.NodeSelector) {
		a.refuse(reason.FieldConflictsWithClass{Field: "nodeSelector", Kind: kind, Class: class.Name})
	}
	a.spec.Overhead = class.Overhead
	a.spec.NodeSelector = labels.Merge(a.spec.NodeSelector, class.NodeSelector)
	a.spec.Tolerations = slices.Concat(a.spec.Tolerations, class.Tolerations)
}
