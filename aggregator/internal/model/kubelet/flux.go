package kubelet

import (
	"cmp"
	"slices"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Arrival is a pod that the snapshot lacks, and that the kubelet has or may get.
type Arrival struct {
	Pod *Pod
	// Past is set when all that it does, it has done before any new pod comes.
	Past bool
	// MayNotStay is set for one that may never be admitted, and may end at any time.
	MayNotStay bool
}

// Departure is grants of a snapshot's pod that have been given back, or may be.
type Departure struct {
	Pod *headroomv1.Pod
	When
}

// When is the time of a Departure.
type When uint8

// The times.
const (
	// AnyTime is before or after each admission, or never.
	AnyTime When = iota
	// BeforeNew is before any new pod, but perhaps after an Arrival.
	BeforeNew
	// AtOnce is before all else.
	AtOnce
	// OnStart is AnyTime, but only for the memory of its init containers.
	OnStart
)

// pendingChanges is what has happened or will happen to a node since its snapshot.
type pendingChanges struct {
	arrivals []arrivals
	// leaving counts as free in the node's pools, and as taken in its first world.
	leaving []holding
	// pinned is the NUMA nodes with memory of the pods that stay.
	pinned numa.Mask
	// charts is without and with pools by PCIe root.
	charts [2]func() chart
}

// arrivals is those that are alike.
type arrivals struct {
	Arrival
	key   string
	count int
}

// holding is grants that are given back together.
type holding struct {
	cpus    cpuset.Set
	blocks  []memory.Block
	devices []DeviceGrant
	when    When
}

func (h holding) isEmpty() bool { return h.cpus.IsEmpty() && h.blocks == nil && h.devices == nil }

// WithPendingChanges returns the node of a snapshot, which New has accepted, with what has
// happened since or may yet. Only departures need the snapshot itself.
func (n *Node) WithPendingChanges(s *headroomv1.NodeSnapshot, kubeletVersion string, coming []Arrival, going []Departure) *Node {
	if n.layout == nil {
		return n
	}
	next := *n
	f := &pendingChanges{}
	next.pending = f
	for _, a := range coming {
		next.addArrival(a, MinorVersion(kubeletVersion))
	}
	slices.SortFunc(f.arrivals, func(a, b arrivals) int { return cmp.Compare(a.key, b.key) })
	next.addDepartures(s, going)
	for i := range f.charts {
		f.charts[i] = sync.OnceValue(func() chart {
			return NewPossibleStates(&next, Setting{KubeletVersion: kubeletVersion}, Alignment{PCIeRoot: i == 1}).chart()
		})
	}
	return &next
}

func (n *Node) addArrival(a Arrival, minor int) {
	for _, d := range n.gapsFor(a.Pod, minor) {
		if g := (gap{anyGrant, d}); !slices.Contains(n.gaps, g) {
			n.gaps = append(slices.Clip(n.gaps), g)
		}
	}
	s := &signature{}
	s.flags(a.Past, a.MayNotStay)
	a.Pod.sign(s)
	f := n.pending
	key := string(s.bytes)
	if i := slices.IndexFunc(f.arrivals, func(other arrivals) bool { return other.key == key }); i >= 0 {
		f.arrivals[i].count++
	} else {
		f.arrivals = append(f.arrivals, arrivals{a, key, 1})
	}
}

// addDepartures frees nothing that a pod that stays has too: a kubelet before
// 1.34 lists an ended pod with what has since gone to another.
func (n *Node) addDepartures(s *headroomv1.NodeSnapshot, going []Departure) {
	if len(going) == 0 {
		n.pending.pinned = n.memoryStart.Grouped()
		return
	}
	var stays holding
	for _, pod := range s.GetPods() {
		lasting, ofInits := n.holdings(pod)
		switch i := slices.IndexFunc(going, func(d Departure) bool { return d.Pod == pod }); {
		case i < 0:
			lasting.blocks = append(lasting.blocks, ofInits.blocks...)
		case going[i].When == OnStart:
			n.pending.leaving = append(n.pending.leaving, ofInits)
		default:
			lasting.when, ofInits.when = going[i].When, going[i].When
			if lasting.when == BeforeNew && len(n.pending.arrivals) == 0 {
				lasting.when, ofInits.when = AtOnce, AtOnce
			}
			n.pending.leaving = append(n.pending.leaving, lasting, ofInits)
			continue
		}
		stays.cpus = stays.cpus.Union(lasting.cpus)
		stays.devices = append(stays.devices, lasting.devices...)
		n.pending.pinned |= nodesOf(lasting.blocks)
	}
	n.pools = slices.Clone(n.pools)
	n.slots = slices.Clone(n.slots)
	for i := range n.pending.leaving {
		h := &n.pending.leaving[i]
		h.cpus = h.cpus.Minus(stays.cpus)
		h.devices = n.unlock(h.devices, stays.devices)
	}
	n.pending.leaving = slices.DeleteFunc(n.pending.leaving, holding.isEmpty)
}

func nodesOf(blocks []memory.Block) (nodes numa.Mask) {
	for _, b := range blocks {
		nodes |= b.Nodes
	}
	return nodes
}

// holdings returns what a pod has for as long as it lives, and until its init containers have ended.
func (n *Node) holdings(pod *headroomv1.Pod) (lasting, ofInits holding) {
	add := func(h *holding, cpus string, blocks []*headroomv1.MemoryBlock) {
		if set, err := cpuset.Parse(cpus); err == nil && n.cpu != nil { // What is malformed is never freed.
			lasting.cpus = lasting.cpus.Union(set)
		}
		for _, b := range blocks {
			if nodes, known := n.mask(b.GetNumaNodes()...); known && n.memory != nil && slices.Contains(n.memory.Resources, b.GetResource()) {
				h.blocks = append(h.blocks, memory.Block{Nodes: nodes, Resource: slices.Index(n.memory.Resources, b.GetResource()), Bytes: b.GetBytes()})
			}
		}
	}
	add(&lasting, pod.GetExclusiveCpus(), pod.GetMemory())
	for _, c := range pod.GetContainers() {
		if c.GetKind() == headroomv1.ContainerKind_CONTAINER_KIND_INIT {
			add(&ofInits, c.GetGrantedCpus(), c.GetMemory())
		} else {
			add(&lasting, c.GetGrantedCpus(), c.GetMemory())
		}
		for _, d := range c.GetDevices() {
			lasting.devices = append(lasting.devices, DeviceGrant{d.GetResource(), []device.Slot{{ID: d.GetId()}}})
		}
	}
	return lasting, ofInits
}

// unlock makes the slots of some ids the first free ones of their pools, and returns those that it could.
func (n *Node) unlock(wanted, kept []DeviceGrant) (unlocked []DeviceGrant) {
	for _, g := range wanted {
		pool := n.pool(g.Resource)
		id := g.Slots[0].ID
		if pool < 0 || slices.ContainsFunc(kept, func(other DeviceGrant) bool { return other.Resource == g.Resource && other.Slots[0].ID == id }) {
			continue
		}
		slots := n.slots[pool]
		if i := slices.IndexFunc(slots, func(s device.Slot) bool { return s.ID == id }); i >= 0 && slots[i].Healthy && !slots[i].Free {
			slot := slots[i]
			slot.Free = true
			n.slots[pool] = slices.Concat([]device.Slot{slot}, slots[:i], slots[i+1:])
			n.pools[pool] = device.NewPool(g.Resource, n.slots[pool], false)
			unlocked = append(unlocked, DeviceGrant{g.Resource, []device.Slot{slot}})
		}
	}
	return unlocked
}

// InFlight reports whether the node's state depends on more than its snapshot. n may be nil.
func (n *Node) InFlight() bool {
	return n != nil && n.pending != nil &&
		(len(n.pending.arrivals) > 0 || slices.ContainsFunc(n.pending.leaving, func(h holding) bool { return h.when != AtOnce }))
}
