package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Role is a container's part in its pod.
type Role int

// These are the roles. An Init container ends before the next container starts. A Sidecar starts among the init
// containers and keeps running.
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

// Container is what one container asks of the resource managers.
type Container struct {
	Name string
	Role Role
	// CPUs is 0 unless the container qualifies for exclusive CPUs.
	CPUs int
	// Memory is empty unless the container qualifies for pinned memory.
	Memory []memory.Request
	// FractionalMemory is zero unless a request in Memory, such as "1.1Gi", is not a whole number of bytes.
	FractionalMemory reason.FractionalBytes
	// Extended may name resources that no device plugin offers.
	Extended []Request
}

// Pod is what a pod asks of a node.
type Pod struct {
	containers []Container
	// peak is the most that the containers hold at once. It stands for all containers under the Topology Manager's pod
	// scope.
	peak     Container
	requests []Request
	// podLevel is set when the pod has resources of its own, beside its containers'.
	podLevel bool
	// withPodLevelManagers is this pod as a kubelet sees it when the feature gate PodLevelResourceManagers is on.
	// It is nil for a pod without pod-level resources.
	withPodLevelManagers *Pod
	// whole is PodLevel.Whole. It is set only in the pod that withPodLevelManagers points to.
	whole Container
}

// NewPod takes containers in starting order and the pod's effective requests.
func NewPod(containers []Container, requests amount.Map) *Pod {
	p := &Pod{
		containers: containers,
		peak:       peakOf(containers),
		requests:   []Request{{amount.Pods, 1}},
	}
	for _, name := range slices.SortedFunc(maps.Keys(requests), inKubeletOrder) {
		if requests[name] > 0 {
			p.requests = append(p.requests, Request{name, requests[name]})
		}
	}
	return p
}

// Requests returns what the pod adds to a node's totals, including its pod slot.
func (p *Pod) Requests() []Request { return p.requests }

// Adding returns a copy of the pod that asks for more extended resources. extended has an entry for each container.
func (p *Pod) Adding(extended []amount.Map) *Pod {
	containers := slices.Clone(p.containers)
	requests := amount.Map{}
	for i, more := range extended {
		sums := maps.Collect(maps.All(more))
		for _, request := range containers[i].Extended {
			sums[request.Resource] += request.Amount
		}
		containers[i].Extended = nil
		for _, name := range slices.Sorted(maps.Keys(sums)) {
			containers[i].Extended = append(containers[i].Extended, Request{name, sums[name]})
		}
	}
	for _, request := range slices.Concat(p.requests[1:], peakOf(containers).Extended) {
		requests[request.Resource] = max(requests[request.Resource], request.Amount)
	}
	added := NewPod(containers, requests)
	if p.withPodLevelManagers == nil {
		return added
	}
	return added.WithPodLevel(PodLevel{Whole: p.withPodLevelManagers.whole, Containers: p.withPodLevelManagers.Adding(extended).containers})
}

// Like reports whether two pods have the same effective requests.
func (p *Pod) Like(other *Pod) bool { return slices.Equal(p.requests, other.requests) }

// WholeCPUs reports whether any container qualifies for exclusive CPUs.
func (p *Pod) WholeCPUs() bool { return p.peak.CPUs > 0 }

// Managed reports whether a resource manager could affect the pod's admission on some node.
func (p *Pod) Managed() bool {
	pinnable := p.peak.CPUs > 0 || len(p.peak.Memory) > 0
	return pinnable || p.podLevel || len(p.peak.Extended) > 0
}

func (c Container) hasFractionalMemory() bool { return c.FractionalMemory.Resource != "" }

// bytesOf returns how much of one type of memory the container would have pinned.
func (c Container) bytesOf(resource string) int64 {
	for _, request := range c.Memory {
		if request.Resource == resource {
			return request.Bytes
		}
	}
	return 0
}

func (c Container) asksFor(resource string) bool {
	return slices.ContainsFunc(c.Extended, func(a Request) bool { return a.Resource == resource })
}

// checkedFirst lists the resources whose totals the kubelet checks first, in that order.
var checkedFirst = []string{amount.Pods, amount.CPU, amount.Memory, amount.Storage}

// inKubeletOrder sorts resources as the kubelet checks their totals.
func inKubeletOrder(a, b string) int {
	// The index -1 of any other resource becomes the largest uint, so those resources sort last.
	rank := func(name string) uint { return uint(slices.Index(checkedFirst, name)) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a, b))
}

// peakOf returns the most of each resource that the containers hold at once.
func peakOf(containers []Container) Container {
	var result Container
	running := amount.Map{}
	peak := amount.Map{}
	usedByApps := map[string]bool{}
	for _, c := range containers {
		requests := append([]Request{{amount.CPU, int64(c.CPUs)}}, c.Extended...)
		for _, r := range c.Memory {
			requests = append(requests, Request{r.Resource, r.Bytes})
		}
		for _, request := range requests {
			peak[request.Resource] = max(peak[request.Resource], running[request.Resource]+request.Amount)
			if c.Role != Init {
				running[request.Resource] += request.Amount
			}
			if c.Role == App {
				usedByApps[request.Resource] = true
			}
		}
		result.FractionalMemory = cmp.Or(result.FractionalMemory, c.FractionalMemory)
	}
	for _, name := range slices.Sorted(maps.Keys(peak)) {
		switch {
		case name == amount.CPU:
			result.CPUs = int(peak[name])
		case !amount.IsMemory(name):
			result.Extended = append(result.Extended, Request{name, peak[name]})
		case usedByApps[name]: // The kubelet overlooks page sizes that no app container uses.
			result.Memory = append(result.Memory, memory.Request{Resource: name, Bytes: peak[name]})
		}
	}
	return result
}
