package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// containerDefaults is what a namespace's LimitRanges give a container that lacks a request or a limit.
type containerDefaults struct {
	values corev1.ResourceList
	// from names the LimitRange of each value, and conflicting names one that has another value.
	from, conflicting map[corev1.ResourceName]string
}

func newContainerDefaults() containerDefaults {
	return containerDefaults{
		values:      corev1.ResourceList{},
		from:        map[corev1.ResourceName]string{},
		conflicting: map[corev1.ResourceName]string{},
	}
}

func (d containerDefaults) add(limitRange string, values corev1.ResourceList) {
	for name, value := range values {
		earlier, known := d.values[name]
		if !known {
			d.values[name] = value
			d.from[name] = limitRange
		} else if !earlier.Equal(value) {
			d.conflicting[name] = limitRange
		}
	}
}

// applyLimitRangeDefaults fills in each container's missing requests and limits. given is the pod as it was written.
func (a *admitter) applyLimitRangeDefaults(given *workload.PodSet) {
	requests := newContainerDefaults()
	limits := newContainerDefaults()
	for limitRange := range kubeobject.List[*kubeobject.LimitRange](a.Store, a.spec.NamespaceOrDefault()) {
		a.Use(limitRange)
		for _, item := range limitRange.Items {
			if item.Type == corev1.LimitTypeContainer {
				requests.add(limitRange.Name, item.DefaultRequest)
				limits.add(limitRange.Name, item.Default)
			}
		}
	}
	if len(requests.values)+len(limits.values) == 0 {
		return
	}
	a.spec = *given.Spec.WithContainers(func(i int, c model.ContainerSpec) model.ContainerSpec {
		// The API server copies a container's own limit to its request before it reads any LimitRange.
		own := given.Containers[i]
		c.Requests = a.withDefaults(own.Resources.Requests, requests)
		c.Limits = a.withDefaults(own.Resources.Limits, limits)
		a.refuse(checkRequestsAgainstLimits(own.Name, c))
		return c
	})
}

func (a *admitter) withDefaults(own corev1.ResourceList, defaults containerDefaults) corev1.ResourceList {
	filled := corev1.ResourceList{}
	maps.Copy(filled, own)
	for _, name := range slices.Sorted(maps.Keys(defaults.values)) {
		if _, has := own[name]; has {
			continue
		}
		filled[name] = defaults.values[name]
		if conflicting := defaults.conflicting[name]; conflicting != "" {
			a.Doubt(reason.LimitRangesDisagree{First: defaults.from[name], Second: conflicting, Resource: string(name)})
		}
	}
	return filled
}

func checkRequestsAgainstLimits(container string, c model.ContainerSpec) reason.Cause {
	for _, name := range slices.Sorted(maps.Keys(c.Limits)) {
		request := c.Requests[name]
		limit := c.Limits[name]
		if request.Cmp(limit) > 0 {
			return reason.DefaultLimitTooLow{Container: container, Resource: string(name), Request: request.String(), Limit: limit.String()}
		}
	}
	return nil
}
