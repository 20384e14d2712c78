package kubelet

import (
	"cmp"
	"slices"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// Arrival is a pod that is not in the snapshot, but that the kubelet has admitted or may yet admit.
type Arrival struct {
	Pod *Pod
	// Past is set when the pod's admission, and its end if it does not stay, come before any new pod.
	Past bool
	// MayNotStay is set for a pod that may never be admitted, and that may end at any time.
	MayNotStay bool
}

// ReportedPod is a pod in the snapshot, and the point at which it releases its grants.
type ReportedPod struct {
	Grants   *PodGrants
	Releases When
}

// When says at which point a ReportedPod releases its grants.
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
	// Never is for a pod that stays.
	Never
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
// happen. reported is nil if no pod releases anything, and otherwise has every pod of the snapshot.
func (n *Node) WithPendingChanges(kubeletVersion string, arrivals []Arrival, reported []ReportedPod) *Node {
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
	next.addDepartures(reported)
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
		added := limitation{resource: anyGrant, doubt: d}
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

// HasPendingChanges reports whether the node's state depends on more than its snapshot. n may be nil.
func (n *Node) HasPendingChanges() bool {
	if n == nil || n.pending == nil {
		return false
	}
	if len(n.pending.arrivals) > 0 {
		return true
	}
	return slices.ContainsFunc(n.pending.leaving, func(held heldResources) bool { return held.when != AtOnce })
}
