package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// NewPod returns a pod that has yet to be admitted.
func NewPod(name string, spec *model.PodSpec) *model.Pod {
	shape := (&PodSet{Spec: spec}).shape()
	return &model.Pod{
		Name:       name,
		Requests:   shape.Requests(),
		HostPorts:  spec.HostPorts(),
		Shape:      shape,
		Spec:       model.EncodeSpec(*spec),
		LabelRules: model.LabelRulesOf(spec),
		GPUShare:   spec.GPUShare,
		Pending:    true,
	}
}

// Resolved returns the pod's resources with its classes replaced by device plugins' resources. raw has those
// resources for each container, and may be nil. The result keeps its meaning when classes are redefined.
func (p *PodSet) Resolved(raw []amount.Map) *model.PodSpec {
	withoutClasses := func(amounts corev1.ResourceList) corev1.ResourceList {
		kept := corev1.ResourceList{}
		for name, quantity := range amounts {
			if !amount.IsClass(string(name)) && !slices.Contains(p.PluginOrClass, string(name)) {
				kept[name] = quantity
			}
		}
		return kept
	}
	return p.Spec.OnlyResources().WithContainers(func(i int, c model.ContainerSpec) model.ContainerSpec {
		c.Requests = withoutClasses(c.Requests)
		c.Limits = withoutClasses(c.Limits)
		if raw == nil {
			return c
		}
		for name := range raw[i] {
			delete(c.Requests, corev1.ResourceName(name))
			c.Limits[corev1.ResourceName(name)] = amount.Quantity(name, p.RawLimit(i, name, raw[i]))
		}
		return c
	})
}
