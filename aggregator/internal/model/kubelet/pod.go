package kubelet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
)

// Role is a container's part in its pod.
type Role int

// The roles. An Init container ends before the next starts; a Sidecar starts
// among them and keeps running.
const (
	App Role = iota
	Init
	Sidecar
)

// Request is an amount of one resource.
type Request struct {
	Resource string
	Amount   int64
}

// Container is what one container would have of the resource managers.
type Container struct {
	Name string
	Role Role
	// CPUs is 0 unless it qualifies for exclusive CPUs.
	CPUs int
	// Memory is empty unless it qualifies for pinned memory.
	Memory []memory.Request
	// OddMemory is an amount of it that is not a whole number of bytes, such as "1.1Gi".
	OddMemory string
	// Extended may name resources that no device plugin offers.
	Extended []Request
}

// Pod is what a pod asks of a node.
type Pod struct {
	containers []Container
	// whole stands for all containers under the Topology Manager's pod scope.
	whole    Container
	requests []Request
	podLevel bool
}

// NewPod takes containers in starting order and the pod's effective requests.
// podLevel says that the pod has resources of its own, beside its containers'.
func NewPod(containers []Container, requests amount.Map, podLevel bool) *Pod {
	p := &Pod{
		containers: containers,
		whole:      peakOf(containers),
		podLevel:   podLevel,
		requests:   []Request{{amount.Pods, 1}},
	}
	for _, name := range slices.SortedFunc(maps.Keys(requests), inKubeletOrder) {
		if requests[name] > 0 {
			p.requests = append(p.requests, Request{name, requests[name]})
		}
	}
	return p
}

// Requests returns what the pod counts for in a node's totals, its slot included.
func (p *Pod) Requests() []Request { return p.requests }

// Adding returns the pod with more extended resources, given for each container.
func (p *Pod) Adding(extended []amount.Map) *Pod {
	containers := slices.Clone(p.containers)
	requests := amount.Map{}
	for i, more := range extended {
		sums := maps.Collect(maps.All(more))
		for _, ask := range containers[i].Extended {
			sums[ask.Resource] += ask.Amount
		}
		containers[i].Extended = nil
		for _, name := range slices.Sorted(maps.Keys(sums)) {
			containers[i].Extended = append(containers[i].Extended, Request{name, sums[name]})
		}
	}
	for _, ask := range slices.Concat(p.requests[1:], peakOf(containers).Extended) {
		requests[ask.Resource] = max(requests[ask.Resource], ask.Amount)
	}
	return NewPod(containers, requests, p.podLevel)
}

// Like reports whether two pods ask for the same in all.
func (p *Pod) Like(other *Pod) bool { return slices.Equal(p.requests, other.requests) }

// WholeCPUs reports whether any container qualifies for exclusive CPUs.
func (p *Pod) WholeCPUs() bool { return p.whole.CPUs > 0 }

// Managed reports whether a resource manager could have a say, on some node.
func (p *Pod) Managed() bool {
	return p.podLevel || p.whole.CPUs > 0 || len(p.whole.Memory) > 0 || len(p.whole.Extended) > 0
}

func (c Container) asksFor(resource string) bool {
	return slices.ContainsFunc(c.Extended, func(a Request) bool { return a.Resource == resource })
}

var checkedFirst = []string{amount.Pods, amount.CPU, amount.Memory, amount.Storage}

// inKubeletOrder sorts resources as the kubelet checks their totals.
func inKubeletOrder(a, b string) int {
	rank := func(name string) uint { return uint(slices.Index(checkedFirst, name)) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// peakOf returns the most of each resource that the containers hold at once.
func peakOf(containers []Container) Container {
	var whole Container
	lasting := amount.Map{}
	peak := amount.Map{}
	ofApps := map[string]bool{}
	for _, c := range containers {
		asks := append([]Request{{amount.CPU, int64(c.CPUs)}}, c.Extended...)
		for _, r := range c.Memory {
			asks = append(asks, Request{r.Resource, r.Bytes})
		}
		for _, ask := range asks {
			peak[ask.Resource] = max(peak[ask.Resource], lasting[ask.Resource]+ask.Amount)
			if c.Role != Init {
				lasting[ask.Resource] += ask.Amount
			}
			ofApps[ask.Resource] = ofApps[ask.Resource] || c.Role == App
		}
		whole.OddMemory = cmp.Or(whole.OddMemory, c.OddMemory)
	}
	for _, name := range slices.Sorted(maps.Keys(peak)) {
		switch {
		case name == amount.CPU:
			whole.CPUs = int(peak[name])
		case !amount.IsMemory(name):
			whole.Extended = append(whole.Extended, Request{name, peak[name]})
		case ofApps[name]: // The kubelet overlooks page sizes that no app container uses.
			whole.Memory = append(whole.Memory, memory.Request{Resource: name, Bytes: peak[name]})
		}
	}
	return whole
}
