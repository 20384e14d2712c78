// Package workload turns the pods of a request into what the models need, with
// the defaults, quality of service and effective requests that Kubernetes gives them.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// defaultName is the name of a pod whose spec has none.
const defaultName = "pod"

// PodSet is one entry of a request: a pod and how many copies of that pod to place. It is immutable.
type PodSet struct {
	Name  string
	Count int
	Spec  *model.PodSpec
	Shape *kubelet.Pod
	// Containers lists the init containers and then the app containers. Each has a name, and its requests are defaulted.
	Containers []corev1.Container
	HostPorts  []model.HostPort
	// Refusal is nil unless the API server refuses the pod, whatever else its namespace has.
	Refusal reason.Cause
	Rules
	Devices

	names *Names
}

// New builds a pod set from a spec. An error names a field of the spec.
func New(spec *model.PodSpec) (*PodSet, error) {
	rules, err := newRules(spec)
	if err != nil {
		return nil, err
	}
	spec, err = withClassPrefixes(spec)
	if err != nil {
		return nil, err
	}
	p := &PodSet{
		Name:      cmp.Or(spec.Name, defaultName),
		Count:     max(1, spec.Count),
		HostPorts: spec.HostPorts(),
		Rules:     rules,
	}
	p = p.withSpec(spec)
	return p, p.checkPodLevelResources()
}

// checkPodLevelResources returns an error if the pod-level resources are less than what the containers request.
func (p *PodSet) checkPodLevelResources() error {
	if len(p.Spec.Requests)+len(p.Spec.Limits) == 0 {
		return nil
	}
	inits := len(p.Spec.InitContainers)
	pod := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: p.Containers[:inits], Containers: p.Containers[inits:]}}
	sums := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		podLevel, isSet := p.Spec.Requests[name]
		if !isSet {
			podLevel, isSet = p.Spec.Limits[name]
		}
		sum := sums[name]
		if isSet && sum.Cmp(podLevel) > 0 {
			return fmt.Errorf("the pod's own %s, %s, is below the %s that its containers request", name, &podLevel, &sum)
		}
	}
	return nil
}

// withSpec returns a copy of the pod set with another spec, and with the shape and the containers of that spec.
func (p PodSet) withSpec(spec *model.PodSpec) *PodSet {
	p.Spec = spec
	p.Shape = p.shape()
	pod := p.object()
	defaultRequests(pod)
	p.Containers = slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	return &p
}

// object returns a Kubernetes Pod with the resources of the spec. The caller may change the result.
func (p *PodSet) object() *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: containers(p.Spec.InitContainers, "init"),
		Containers:     containers(p.Spec.Containers, "app"),
		Overhead:       maps.Clone(p.Spec.Overhead),
		Resources: &corev1.ResourceRequirements{
			Requests: maps.Clone(p.Spec.Requests),
			Limits:   maps.Clone(p.Spec.Limits),
		},
	}}
}

// shape returns what the pod requests from a kubelet, leaving out the named resources.
func (p *PodSet) shape(without ...string) *kubelet.Pod {
	pod := p.object()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range without {
			delete(c.Resources.Requests, corev1.ResourceName(name))
			delete(c.Resources.Limits, corev1.ResourceName(name))
		}
	}
	return Shape(pod)
}

// Totals returns the whole pod's requests and limits, as a quota counts them.
func (p *PodSet) Totals() (requests, limits corev1.ResourceList) {
	return p.totals(helpers.PodResourcesOptions{})
}

// TotalsWithoutOverhead returns the whole pod's requests and limits, as a LimitRange counts them.
func (p *PodSet) TotalsWithoutOverhead() (requests, limits corev1.ResourceList) {
	return p.totals(helpers.PodResourcesOptions{ExcludeOverhead: true})
}

func (p *PodSet) totals(options helpers.PodResourcesOptions) (requests, limits corev1.ResourceList) {
	pod := p.object()
	defaultRequests(pod)
	return helpers.PodRequests(pod, options), helpers.PodLimits(pod, options)
}

// Requested returns how much of a resource the container at an index requests.
func (p *PodSet) Requested(index int, name string) int64 {
	return amount.Of(name, p.Containers[index].Resources.Requests[corev1.ResourceName(name)])
}

// WithRequest returns the pod with one container's request changed. A limit that
// equalled the request follows it, which keeps the quality of service.
func (p *PodSet) WithRequest(index int, name string, n int64) *PodSet {
	key := corev1.ResourceName(name)
	spec := p.Spec.WithContainers(func(i int, c model.ContainerSpec) model.ContainerSpec {
		if i != index {
			return c
		}
		limit, hasLimit := c.Limits[key]
		if hasLimit && amount.Of(name, limit) == p.Requested(index, name) {
			c.Limits = maps.Clone(c.Limits)
			c.Limits[key] = amount.Quantity(name, n)
		}
		if _, hasRequest := c.Requests[key]; hasRequest {
			c.Requests = maps.Clone(c.Requests)
			c.Requests[key] = amount.Quantity(name, n)
		}
		return c
	})
	changed, _ := p.withSpec(spec).WithDevices(p.names) // The copy names the same classes and claims, so this cannot fail.
	return changed
}

func containers(specs []model.ContainerSpec, prefix string) (out []corev1.Container) {
	for i, spec := range specs {
		c := corev1.Container{
			Name:      spec.Name,
			Resources: corev1.ResourceRequirements{Requests: maps.Clone(spec.Requests), Limits: maps.Clone(spec.Limits)},
		}
		if c.Name == "" && len(specs) == 1 {
			c.Name = prefix
		} else if c.Name == "" {
			c.Name = fmt.Sprintf("%s-%d", prefix, i)
		}
		if spec.Sidecar {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		out = append(out, c)
	}
	return out
}
