package kubelet

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The minor versions of Kubernetes that the model covers. It was compared with
// real kubelets up to newestCompared.
const (
	oldestModelled = 29
	podLevelSince  = 34
	newestCompared = 34
)

// Node is one kubelet's resource managers at one moment. It is immutable.
type Node struct {
	ids       []int32
	distances numa.Distances
	layout    *cpu.Layout

	topology topology.Manager
	podScope bool
	// cpu and memory are nil under the policies that grant nothing.
	cpu         *cpu.Manager
	cpuStart    cpu.State
	memory      *memory.Manager
	memoryStart memory.State
	// slots[i] is all of pools[i]'s, in order of id.
	pools  []device.Pool
	slots  [][]device.Slot
	hidden map[string]int

	// pending is nil while the snapshot is all there is to know.
	pending *pendingChanges
	gaps    []gap
	// podLevelGate is the kubelet's PodLevelResources gate, if it is set.
	podLevelGate *bool
}

// gap is something unknown or not modelled, and the resource that it bears
// on: anyResource, anyGrant for pods that the node would grant something, or
// podLevelResources for pods that have those.
type gap struct {
	resource string
	Doubt
}

const (
	anyResource       = ""
	anyGrant          = "granted"
	podLevelResources = "pod-level"
)

func (n *Node) addGap(resource string, cause headroomv1.DoubtCause, format string, args ...any) {
	n.gaps = append(n.gaps, gap{resource, doubt(cause, format, args...)})
}

// IDs returns the ids of a set of NUMA nodes.
func (n *Node) IDs(nodes numa.Mask) (ids []int32) {
	for i := range nodes.All() {
		ids = append(ids, n.ids[i])
	}
	return ids
}

// mask reports whether the machine has all of the NUMA nodes.
func (n *Node) mask(ids ...int32) (nodes numa.Mask, ok bool) {
	for _, id := range ids {
		i, found := slices.BinarySearch(n.ids, id)
		if !found {
			return 0, false
		}
		nodes |= numa.One(i)
	}
	return nodes, true
}

// Distances returns the distances between the NUMA nodes.
func (n *Node) Distances() numa.Distances { return n.distances }

// Longest returns the longest distance among NUMA nodes, by id, or 0 when unknown.
func (n *Node) Longest(ids []int32) int32 {
	nodes, _ := n.mask(ids...)
	return n.distances.Longest(nodes)
}

// CPUStep returns the fewest exclusive CPUs that can be granted. n may be nil.
func (n *Node) CPUStep() int {
	if n == nil || n.cpu == nil || !n.cpu.FullCores || len(n.layout.Cores) == 0 {
		return 1
	}
	return n.cpu.Threads()
}

// Caveat says so if a kubelet is newer than any that the model was compared with.
func Caveat(kubeletVersion string) string {
	if MinorVersion(kubeletVersion) <= newestCompared {
		return ""
	}
	return fmt.Sprintf("kubelet %s is taken to decide as 1.%d does, the newest that advice was compared with", kubeletVersion, newestCompared)
}

// pool returns the index of a device plugin's resource, or -1.
func (n *Node) pool(resource string) int {
	return slices.IndexFunc(n.pools, func(p device.Pool) bool { return p.Resource == resource })
}

// Offers reports whether a device plugin offers a resource.
func (n *Node) Offers(resource string) bool { return n.pool(resource) >= 0 }

func (n *Node) poolsByRoot() []device.Pool {
	pools := make([]device.Pool, len(n.pools))
	for i, pool := range n.pools {
		pools[i] = device.NewPool(pool.Resource, n.slots[i], true)
	}
	return pools
}

// Grants reports whether the pod would get exclusive CPUs, pinned memory or devices.
func (n *Node) Grants(p *Pod) bool {
	return n.cpu != nil && p.whole.CPUs > 0 || n.memory != nil && len(p.whole.Memory) > 0 ||
		slices.ContainsFunc(p.whole.Extended, func(a Request) bool { return n.pool(a.Resource) >= 0 })
}

// PinsMoreThan reports whether the node grants exclusive CPUs or pinned memory where another does not.
func (n *Node) PinsMoreThan(other *Node) bool {
	pinsCPUs := n.cpu != nil && other.cpu == nil
	pinsMemory := n.memory != nil && other.memory == nil
	return pinsCPUs || pinsMemory
}

// GrantedKinds is what one container is known to have been granted.
type GrantedKinds struct {
	Container             string
	CPUs, Memory, Devices bool
}

// Owes reports whether an app container of the pod lacks what it would be granted.
func (n *Node) Owes(p *Pod, served []GrantedKinds) bool {
	return slices.ContainsFunc(p.containers, func(c Container) bool {
		var has GrantedKinds
		if i := slices.IndexFunc(served, func(s GrantedKinds) bool { return s.Container == c.Name }); i >= 0 {
			has = served[i]
		}
		return c.Role == App && (n.cpu != nil && c.CPUs > 0 && !has.CPUs || n.memory != nil && len(c.Memory) > 0 && !has.Memory ||
			!has.Devices && slices.ContainsFunc(c.Extended, func(a Request) bool { return a.Amount > 0 && n.Offers(a.Resource) }))
	})
}

// Gaps returns all that keeps the node from being predicted for one pod or another.
func (n *Node) Gaps(kubeletVersion string) []Doubt {
	doubts := n.gapsFor(&Pod{}, MinorVersion(kubeletVersion))
	for _, g := range n.gaps {
		if !slices.Contains(doubts, g.Doubt) {
			doubts = append(doubts, g.Doubt)
		}
	}
	return doubts
}

// gapsFor returns what keeps the managers from being predicted for a pod.
func (n *Node) gapsFor(p *Pod, minor int) (doubts []Doubt) {
	const notModelled = headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED
	if minor != 0 && minor < oldestModelled {
		doubts = append(doubts, doubt(notModelled, "kubelet 1.%d is older than 1.%d, the oldest that is modelled", minor, oldestModelled))
	}
	if gate := n.podLevelGate; p.podLevel && (minor < podLevelSince || gate != nil && !*gate) {
		doubts = append(doubts, doubt(notModelled, "pod-level resources are modelled only for a kubelet known to be 1.%d or later, with the PodLevelResources gate on", podLevelSince))
	}
	for _, g := range n.gaps {
		if (g.bearsOn(p) || g.resource == anyGrant && n.Grants(p)) && !slices.Contains(doubts, g.Doubt) {
			doubts = append(doubts, g.Doubt)
		}
	}
	return doubts
}

func (g gap) bearsOn(p *Pod) bool {
	switch g.resource {
	case anyResource:
		return true
	case podLevelResources:
		return p.podLevel
	case amount.CPU:
		return p.whole.CPUs > 0
	case amount.Memory:
		return len(p.whole.Memory) > 0
	}
	return p.whole.asksFor(g.resource)
}
