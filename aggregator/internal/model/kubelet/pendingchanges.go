package kubelet

import (
	"cmp"
	"slices"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Arrival is a pod that is not in the snapshot, but that the kubelet has admitted or may yet admit.
type Arrival struct {
	Pod *Pod
	// Past is set when the pod's admission, and its end if it does not stay, come before any new pod.
	Past bool
	// MayNotStay is set for a pod that may never be admitted, and that may end at any time.
	MayNotStay bool
}

// Departure is a pod in the snapshot whose grants have been released, or may be.
type Departure struct {
	Pod *headroomv1.Pod
	When
}

// When says at which point a Departure releases its grants.
type When uint8

// These are the points at which grants can be released.
const (
	// AnyTime is before or after any admission, or never.
	AnyTime When = iota
	// BeforeNew is before any new pod, but perhaps after an Arrival.
	BeforeNew
	// AtOnce is before every other change.
	AtOnce
	// OnStart is like AnyTime, but releases only the memory of the pod's init containers.
	OnStart
)

// pendingChanges is what has happened or will happen to a node since its snapshot.
type pendingChanges struct {
	arrivals []arrivalGroup
	// leaving lists the resources that may be released. Its devices count as free in the node's pools, and as allocated
	// in the node's first state.
	leaving []heldResources
	// pinned is the NUMA nodes that hold memory of the pods that stay.
	pinned numa.Mask
	// reachable computes, once, the states that these changes lead to. reachableByRoot does the same with pools that
	// tell PCIe roots apart.
	reachable, reachableByRoot func() reachableStates
}

// arrivalGroup counts the arrivals that the resource managers cannot tell apart.
type arrivalGroup struct {
	Arrival
	key   string
	count int
}

// WithPendingChanges returns a copy of the node that also knows what has happened since its snapshot, or may yet
// happen. s is the snapshot that New built the node from. It is read only if there are departures.
func (n *Node) WithPendingChanges(s *headroomv1.NodeSnapshot, kubeletVersion string, arrivals []Arrival, departures []Departure) *Node {
	if n.layout == nil {
		return n
	}
	next := *n
	pending := &pendingChanges{}
	next.pending = pending
	for _, arrival := range arrivals {
		next.addArrival(arrival, MinorVersion(kubeletVersion))
	}
	slices.SortFunc(pending.arrivals, func(a, b arrivalGroup) int { return cmp.Compare(a.key, b.key) })
	next.addDepartures(s, departures)
	pending.reachable = sync.OnceValue(func() reachableStates {
		return NewPossibleStates(&next, Setting{KubeletVersion: kubeletVersion}, Alignment{}).findReachableStates()
	})
	pending.reachableByRoot = sync.OnceValue(func() reachableStates {
		return NewPossibleStates(&next, Setting{KubeletVersion: kubeletVersion}, Alignment{PCIeRoot: true}).findReachableStates()
	})
	return &next
}

// addArrival counts a pod among the pending arrivals. If the pod's grants cannot be predicted, neither can those of
// any later pod.
func (n *Node) addArrival(arrival Arrival, minor int) {
	for _, d := range n.doubtsFor(arrival.Pod, minor) {
		added := limitation{anyGrant, d}
		if !slices.Contains(n.limitations, added) {
			n.limitations = append(slices.Clip(n.limitations), added)
		}
	}
	builder := &keyBuilder{}
	builder.flags(arrival.Past, arrival.MayNotStay)
	arrival.Pod.sign(builder)
	key := string(builder.bytes)
	i := slices.IndexFunc(n.pending.arrivals, func(group arrivalGroup) bool { return group.key == key })
	if i >= 0 {
		n.pending.arrivals[i].count++
		return
	}
	n.pending.arrivals = append(n.pending.arrivals, arrivalGroup{Arrival: arrival, key: key, count: 1})
}

// InFlight reports whether the node's state depends on more than its snapshot. n may be nil.
func (n *Node) InFlight() bool {
	if n == nil || n.pending == nil {
		return false
	}
	if len(n.pending.arrivals) > 0 {
		return true
	}
	return slices.ContainsFunc(n.pending.leaving, func(held heldResources) bool { return held.when != AtOnce })
}
