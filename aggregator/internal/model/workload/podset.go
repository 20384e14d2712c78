// Package workload turns the pods of a request into what the models need, with
// the defaults, quality of service and effective requests that Kubernetes gives them.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PodSet is one entry of a request: a pod and how many copies of that pod to place. It is immutable.
type PodSet struct {
	Name  string
	Count int
	Spec  *headroomv1.PodSpec
	Shape *kubelet.Pod
	// Containers lists the init containers and then the app containers. Each has a name, and its requests are defaulted.
	Containers []corev1.Container
	HostPorts  []*headroomv1.HostPort
	Rules
	Devices

	names *Names
}

// New builds a pod set from a spec, which must have passed manifest.Check. An error names a field of the spec.
func New(spec *headroomv1.PodSpec) (*PodSet, error) {
	rules, err := newRules(spec)
	if err != nil {
		return nil, err
	}
	spec = proto.CloneOf(spec)
	for _, c := range slices.Concat(spec.GetInitContainers(), spec.GetContainers()) {
		c.Requests, err = withClassPrefix(c.GetRequests())
		if err != nil {
			return nil, err
		}
		c.Limits, err = withClassPrefix(c.GetLimits())
		if err != nil {
			return nil, err
		}
	}
	p := &PodSet{
		Name:      cmp.Or(spec.GetName(), "pod"),
		Count:     max(1, int(spec.GetCount())),
		HostPorts: HostPorts(spec),
		Rules:     rules,
	}
	p = p.withSpec(spec)
	return p, p.checkPodLevelResources()
}

// checkPodLevelResources returns an error if the pod-level resources are less than what the containers request.
func (p *PodSet) checkPodLevelResources() error {
	if len(p.Spec.GetRequests())+len(p.Spec.GetLimits()) == 0 {
		return nil
	}
	inits := len(p.Spec.GetInitContainers())
	pod := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: p.Containers[:inits], Containers: p.Containers[inits:]}}
	sums := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		podLevel := cmp.Or(p.Spec.GetRequests()[string(name)], p.Spec.GetLimits()[string(name)])
		sum := sums[name]
		if podLevel != "" && sum.Cmp(resource.MustParse(podLevel)) > 0 {
			return fmt.Errorf("the pod's own %s, %s, is below the %s that its containers request", name, podLevel, &sum)
		}
	}
	return nil
}

// withSpec returns a copy of the pod set with another spec, and with the shape and the containers of that spec.
func (p PodSet) withSpec(spec *headroomv1.PodSpec) *PodSet {
	p.Spec = spec
	p.Shape = p.shape()
	pod := p.object()
	defaultRequests(pod)
	p.Containers = slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	return &p
}

// object returns a Kubernetes Pod with the resources of the spec.
func (p *PodSet) object() *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: containers(p.Spec.GetInitContainers(), "init"),
		Containers:     containers(p.Spec.GetContainers(), "app"),
		Overhead:       resourceList(p.Spec.GetOverhead()),
		Resources: &corev1.ResourceRequirements{
			Requests: resourceList(p.Spec.GetRequests()),
			Limits:   resourceList(p.Spec.GetLimits()),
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

// Requested returns how much of a resource the container at an index requests.
func (p *PodSet) Requested(index int, name string) int64 {
	return amount.Of(name, p.Containers[index].Resources.Requests[corev1.ResourceName(name)])
}

// WithRequest returns the pod with one container's request changed. A limit that
// equalled the request follows it, which keeps the quality of service.
func (p *PodSet) WithRequest(index int, name string, n int64) *PodSet {
	spec := proto.CloneOf(p.Spec)
	c := slices.Concat(spec.GetInitContainers(), spec.GetContainers())[index]
	limit, hasLimit := p.Containers[index].Resources.Limits[corev1.ResourceName(name)]
	if hasLimit && amount.Of(name, limit) == p.Requested(index, name) {
		c.Limits[name] = amount.Format(name, n)
	}
	if _, ok := c.GetRequests()[name]; ok {
		c.Requests[name] = amount.Format(name, n)
	}
	changed, _ := p.withSpec(spec).WithDevices(p.names) // The copy names the same classes and claims, so this cannot fail.
	return changed
}

func containers(specs []*headroomv1.ContainerSpec, defaultName string) (out []corev1.Container) {
	for i, spec := range specs {
		c := corev1.Container{
			Name:      spec.GetName(),
			Resources: corev1.ResourceRequirements{Requests: resourceList(spec.GetRequests()), Limits: resourceList(spec.GetLimits())},
		}
		if c.Name == "" && len(specs) == 1 {
			c.Name = defaultName
		} else if c.Name == "" {
			c.Name = fmt.Sprintf("%s-%d", defaultName, i)
		}
		if spec.GetSidecar() {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		out = append(out, c)
	}
	return out
}

func resourceList(quantities map[string]string) corev1.ResourceList {
	list := make(corev1.ResourceList, len(quantities))
	for name, text := range quantities {
		list[corev1.ResourceName(name)] = resource.MustParse(text)
	}
	return list
}
