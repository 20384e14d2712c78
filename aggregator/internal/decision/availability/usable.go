package availability

import (
	"cmp"
	"slices"
	"sort"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Companion is what a device needs beside it to be of use, as quantities that have been checked. An empty CPU is one core.
type Companion struct{ CPU, Memory string }

// prober asks nodes about made-up pods, each of which has a companion and some devices of one class.
type prober struct {
	Companion
	clusterResources *nodefit.ClusterResources
	// pods has the pods that ask for the companion alone.
	pods map[probeKey]*workload.PodSet
}

func newProber(companion Companion, fleet cache.Snapshot) *prober {
	return &prober{
		Companion:        companion,
		clusterResources: nodefit.NewClusterResources(fleet),
		pods:             map[probeKey]*workload.PodSet{},
	}
}

type probeKey struct {
	cpu           string
	exclusiveCPUs bool
}

// These name the argument exclusiveCPUs.
const (
	withExclusiveCPUs = true
	withSharedCPUs    = false
)

// companionPod returns a pod that asks for the companion alone. The caller may change the result.
func (p *prober) companionPod(node *model.Node, exclusiveCPUs bool) *workload.PodSet {
	key := probeKey{cpu: cmp.Or(p.CPU, strconv.Itoa(node.Kubelet.CPUStep())), exclusiveCPUs: exclusiveCPUs}
	if p.pods[key] == nil {
		container := model.ContainerSpec{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(key.cpu),
			corev1.ResourceMemory: resource.MustParse(p.Memory),
		}}
		if exclusiveCPUs {
			container.Limits = container.Requests
		}
		// The pod has no rules that could be wrong.
		p.pods[key], _ = workload.New(&model.PodSpec{Containers: []model.ContainerSpec{container}})
	}
	return new(*p.pods[key])
}

// devicePod returns a pod that asks for the companion and some devices.
func (p *prober) devicePod(node *model.Node, exclusiveCPUs bool, request allot.DeviceRequest) *workload.PodSet {
	pod := p.companionPod(node, exclusiveCPUs)
	pod.Requests = []workload.Request{{Choices: []allot.DeviceRequest{request}, Containers: []int{0}}}
	return pod
}

// isAdmitted reports whether a node takes a made-up pod. It ignores the doubts that a caller can neither
// change nor know: which device the kubelet picks, and that a host has no kubelet.
func isAdmitted(d nodefit.Decision) bool {
	ignored := []reason.DoubtKind{reason.DoubtUnsuitableDevices, reason.DoubtRandomDeviceChoice, reason.DoubtNoKubelet}
	counts := func(doubt reason.Doubt) bool { return !slices.Contains(ignored, doubt.DoubtKind()) }
	return d.Verdict != reason.NoFit && !slices.ContainsFunc(d.Doubts, counts)
}

// companions returns how many of the companion alone a node would admit, up to enough.
func (p *prober) companions(node *model.Node, enough int) int {
	state := nodefit.New(node, kubelet.Alignment{})
	for admitted := range enough {
		decision := state.Admit(p.companionPod(node, withExclusiveCPUs), p.clusterResources, kubelet.Options{MorePodsFollow: true})
		if !isAdmitted(decision) {
			return admitted
		}
		state = state.After(decision)
	}
	return enough
}

// isFree reports whether some of an item is free. ledger is that of the item's inventory.
func isFree(item *class.Item, ledger *class.Ledger) bool {
	if item.Status != class.Ready || item.Reserved > 0 || item.Tainted(nil) || ledger.Blocks(item, item.Used) {
		return false
	}
	isDivisible := item.Form == class.Many || item.Form == class.Amount
	return item.Used.Units == 0 || isDivisible && item.HasFreeUnits()
}

// unusedShare returns how much of an item no pod has, in thousandths.
func unusedShare(item *class.Item) int64 { return item.Size() - item.Share(item.Used) }

// probe returns how much of a class pods could get on one node.
func (p *prober) probe(node *model.Node, c *class.Class) Obtainable {
	ledger := class.NewLedger(node.Devices)
	var free []*class.Item
	for i := range node.Devices {
		item := &node.Devices[i]
		if item.In(c) == class.Yes && isFree(item, ledger) {
			free = append(free, item)
		}
	}
	admitted := p.admitOneByOne(node, c, free)
	if admitted.total == 0 {
		return Obtainable{}
	}
	onNode := max(admitted.largest, p.largestRequest(node, c, free))
	if onOneCard, isOnCards := node.SurelyFreeOnOneCard(free[0].Resource); isOnCards {
		onNode = min(onNode, onOneCard*class.One)
	}
	var onNUMANode int64
	for id, size := range admitted.byNUMANode {
		// Where one device is usable, one container could have all that are free beside it.
		var beside int64
		for _, item := range free {
			if item.Plain() && slices.Contains(item.NUMA, id) {
				beside += unusedShare(item)
			}
		}
		onNUMANode = max(onNUMANode, size, beside)
	}
	return Obtainable{Usable: float64(admitted.total), LargestOnNode: float64(onNode), LargestOnNUMANode: float64(min(onNode, onNUMANode))}
}

// admittedDevices is what pods of one device each were given, in thousandths.
type admittedDevices struct {
	total, largest int64
	byNUMANode     map[int32]int64
}

// admitOneByOne admits pods of one free device each, until the node refuses one.
func (p *prober) admitOneByOne(node *model.Node, c *class.Class, free []*class.Item) admittedDevices {
	left := map[*class.Device]bool{}
	for _, item := range free {
		left[item.Device] = true
	}
	isScalarLeft := func(item *class.Item) bool { return left[item.Device] && item.Form == class.Amount }
	admitted := admittedDevices{byNUMANode: map[int32]int64{}}
	state := nodefit.New(node, kubelet.Alignment{})
	for range model.MaxPods {
		request := allot.DeviceRequest{Class: c, Amount: class.One, Only: func(item *class.Item) bool { return left[item.Device] }}
		if slices.ContainsFunc(free, isScalarLeft) {
			request.Amount = 1
		}
		decision := state.Admit(p.devicePod(node, withExclusiveCPUs, request), p.clusterResources, kubelet.Options{MorePodsFollow: true})
		if !isAdmitted(decision) || decision.Allocations == nil {
			break
		}
		state = state.After(decision)

		item := &decision.Allocations[0].Item
		size := int64(class.One)
		if !item.IsCountOnly() {
			// One pod could have all that is left of a scalar or a range.
			size = unusedShare(item)
			delete(left, item.Device)
		}
		admitted.total += size
		admitted.largest = max(admitted.largest, size)
		for _, id := range numaNodesOf(node, decision) {
			if item.Form == class.Amount {
				admitted.byNUMANode[id] = max(admitted.byNUMANode[id], size)
			} else {
				admitted.byNUMANode[id] += size
			}
		}
	}
	return admitted
}

// largestRequest returns the most whole devices that one container could get, in thousandths.
// The container has shared CPUs, since exclusive ones would have to grow with the devices under the policy restricted.
func (p *prober) largestRequest(node *model.Node, c *class.Class, free []*class.Item) int64 {
	var total int64
	for _, item := range free {
		if item.Form != class.Amount {
			total = min(class.MaxAmount, total+unusedShare(item))
		}
	}
	state := nodefit.New(node, kubelet.Alignment{})
	devices := sort.Search(int(total/class.One), func(fewer int) bool {
		pod := p.devicePod(node, withSharedCPUs, allot.DeviceRequest{Class: c, Amount: int64(fewer+1) * class.One})
		return !isAdmitted(state.Admit(pod, p.clusterResources, kubelet.Options{}))
	})
	return int64(devices) * class.One
}

// numaNodesOf returns where a made-up pod's device lies. If the kubelet picks the device, that is where its pick lies.
func numaNodesOf(node *model.Node, d nodefit.Decision) []int32 {
	item := d.Allocations[0].Item
	kubeletPicks := item.Origin == class.Plugin && d.Grants != nil && d.Grants[0].Devices != nil
	if !kubeletPicks {
		return item.NUMA
	}
	if picked := node.Kubelet.IDs(d.Grants[0].Devices[0].Slots[0].Nodes); picked != nil {
		return picked
	}
	return item.NUMA
}
