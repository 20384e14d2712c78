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

// PodSet is one entry of a request. It is immutable.
type PodSet struct {
	Name  string
	Count int
	Spec  *headroomv1.PodSpec
	Shape *kubelet.Pod
	// Containers is the init containers and then the others, each with a name
	// and all of its requests.
	Containers []corev1.Container
	HostPorts  []*headroomv1.HostPort
	Rules
	Devices

	names *Names
}

// New takes a spec that has passed manifest.Check. Its errors name a field of the spec.
func New(spec *headroomv1.PodSpec) (*PodSet, error) {
	rules, err := newRules(spec)
	if err != nil {
		return nil, err
	}
	spec = proto.CloneOf(spec)
	for _, c := range slices.Concat(spec.GetInitContainers(), spec.GetContainers()) {
		var errLimits error
		c.Requests, err = withClassPrefix(c.GetRequests())
		c.Limits, errLimits = withClassPrefix(c.GetLimits())
		err = cmp.Or(err, errLimits)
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
	p = p.reshaped(spec)
	return p, p.checkPodLevel()
}

// checkPodLevel refuses a pod that gives itself less than its containers request.
func (p *PodSet) checkPodLevel() error {
	if len(p.Spec.GetRequests())+len(p.Spec.GetLimits()) == 0 {
		return nil
	}
	inits := len(p.Spec.GetInitContainers())
	sums := helpers.AggregateContainerRequests(
		&corev1.Pod{Spec: corev1.PodSpec{InitContainers: p.Containers[:inits], Containers: p.Containers[inits:]}}, helpers.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		own := cmp.Or(p.Spec.GetRequests()[string(name)], p.Spec.GetLimits()[string(name)])
		if sum := sums[name]; own != "" && sum.Cmp(resource.MustParse(own)) > 0 {
			return fmt.Errorf("the pod's own %s, %s, is below the %s that its containers request", name, own, &sum)
		}
	}
	return nil
}

func (p PodSet) reshaped(spec *headroomv1.PodSpec) *PodSet {
	p.Spec = spec
	p.Shape = p.shape()
	pod := p.object()
	defaultRequests(pod)
	p.Containers = slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	return &p
}

func (p *PodSet) object() *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: containers(p.Spec.GetInitContainers(), "init"),
		Containers:     containers(p.Spec.GetContainers(), "app"),
		Overhead:       resourceList(p.Spec.GetOverhead()),
		Resources:      &corev1.ResourceRequirements{Requests: resourceList(p.Spec.GetRequests()), Limits: resourceList(p.Spec.GetLimits())},
	}}
}

// shape returns what the pod asks of a kubelet, but for some resources.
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
	if limit, ok := p.Containers[index].Resources.Limits[corev1.ResourceName(name)]; ok && amount.Of(name, limit) == p.Requested(index, name) {
		c.Limits[name] = amount.Format(name, n)
	}
	if _, ok := c.GetRequests()[name]; ok {
		c.Requests[name] = amount.Format(name, n)
	}
	changed, _ := p.reshaped(spec).WithDevices(p.names) // It names nothing that p did not.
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
