package placement

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Companion is what a device needs beside it to be of use, as quantities. CPU is one core when empty.
type Companion struct{ CPU, Memory string }

// prober asks nodes about made-up pods of one class and a companion.
type prober struct {
	Companion
	clusterResources *nodefit.ClusterResources
	// pods holds the companion by its CPUs, and by whether those are exclusive.
	pods map[probeKey]*workload.PodSet
}

type probeKey struct {
	cpu       string
	exclusive bool
}

func (p *prober) pod(node *model.Node, exclusive bool, want ...allot.DeviceRequest) *workload.PodSet {
	key := probeKey{cmp.Or(p.CPU, fmt.Sprint(node.Kubelet.CPUStep())), exclusive}
	if p.pods[key] == nil {
		c := &headroomv1.ContainerSpec{Requests: map[string]string{amount.CPU: key.cpu, amount.Memory: p.Memory}}
		if exclusive {
			c.Limits = c.GetRequests()
		}
		p.pods[key], _ = workload.New(&headroomv1.PodSpec{Containers: []*headroomv1.ContainerSpec{c}}) // The pod has no rules that could be wrong.
	}
	pod := *p.pods[key]
	if want != nil {
		pod.Requests = []workload.Request{{Choices: want, Containers: []int{0}}}
	}
	return &pod
}

// tolerable reports whether a node takes a probe. It ignores the doubts that a caller can neither
// change nor know: which device the kubelet picks, and that a host has no kubelet.
func tolerable(d nodefit.Decision) bool {
	return d.Verdict != noFit && !slices.ContainsFunc(d.Doubts, func(doubt kubelet.Doubt) bool {
		return doubt.Cause != headroomv1.DoubtCause_DOUBT_CAUSE_UNSUITABLE_DEVICES &&
			doubt.Cause != headroomv1.DoubtCause_DOUBT_CAUSE_RANDOM_DEVICE_CHOICE && doubt.Cause != headroomv1.DoubtCause_DOUBT_CAUSE_NO_KUBELET
	})
}

// companions returns how many of the companion alone a node would admit, up to enough.
func (p *prober) companions(node *model.Node, enough int) (n int) {
	for s := nodefit.New(node, kubelet.Alignment{}); n < enough; n++ {
		d := s.Admit(p.pod(node, true), p.clusterResources, kubelet.Options{MorePodsFollow: true})
		if !tolerable(d) {
			break
		}
		s = s.After(d)
	}
	return n
}

// isFree reports whether some of an item is free, by the ledger of its stock.
func isFree(it *class.Item, ledger *class.Ledger) bool {
	return it.Status == class.Ready && it.Due == 0 && !it.Tainted(nil) && !ledger.Blocks(it, it.Used) &&
		(it.Used.Units == 0 || (it.Form == class.Many || it.Form == class.Amount) && it.HasRoom())
}

// probe admits pods of one free device each, one after another, and then looks
// for the largest request.
func (p *prober) probe(node *model.Node, c *class.Class) (usable, onNode, onNUMANode int64) {
	ledger := class.NewLedger(node.Devices)
	free := map[*class.Device]bool{}
	for i := range node.Devices {
		if it := &node.Devices[i]; it.In(c) == class.Yes && isFree(it, ledger) {
			free[it.Device] = true
		}
	}
	var inAll int64
	for i := range node.Devices {
		if it := &node.Devices[i]; free[it.Device] && it.Form != class.Amount {
			inAll = min(class.MaxAmount, inAll+it.Size()-it.Share(it.Used))
		}
	}
	want := allot.DeviceRequest{Class: c, Amount: class.One, Only: func(it *class.Item) bool { return free[it.Device] }}
	byNUMA := map[int32]int64{}
	largestPiece := int64(0)
	s := nodefit.New(node, kubelet.Alignment{})
	for range model.MaxPods {
		least := want
		if slices.ContainsFunc(node.Devices, func(it class.Item) bool { return free[it.Device] && it.Form == class.Amount }) {
			least.Amount = 1
		}
		d := s.Admit(p.pod(node, true, least), p.clusterResources, kubelet.Options{MorePodsFollow: true})
		if !tolerable(d) || d.Allocations == nil {
			break
		}
		s = s.After(d)
		it := d.Allocations[0].Item
		size := int64(class.One)
		if !it.Opaque {
			// One pod could have all that is left of a scalar or a range.
			size = it.Size() - it.Share(it.Used)
			delete(free, it.Device)
		}
		usable += size
		largestPiece = max(largestPiece, size)
		for _, id := range numaOf(node, d) {
			if it.Form == class.Amount {
				byNUMA[id] = max(byNUMA[id], size)
			} else {
				byNUMA[id] += size
			}
		}
	}
	// Where one device is usable, one container could have all that are free beside it.
	for id, size := range byNUMA {
		var beside int64
		for i := range node.Devices {
			if it := &node.Devices[i]; it.In(c) == class.Yes && it.Plain() && isFree(it, ledger) && slices.Contains(it.NUMA, id) {
				beside += it.Size() - it.Share(it.Used)
			}
		}
		onNUMANode = max(onNUMANode, size, beside)
	}
	// Shared CPUs, since exclusive ones would have to grow with the devices under policy restricted.
	whole := nodefit.New(node, kubelet.Alignment{})
	count := sort.Search(int(inAll/class.One), func(n int) bool {
		return !tolerable(whole.Admit(p.pod(node, false, allot.DeviceRequest{Class: c, Amount: int64(n+1) * class.One}), p.clusterResources, kubelet.Options{}))
	})
	if usable > 0 {
		onNode = max(largestPiece, int64(count)*class.One)
	}
	return usable, onNode, min(onNode, onNUMANode)
}

// numaOf returns where a probe's device lies: where the kubelet picks it, if the kubelet does.
func numaOf(node *model.Node, d nodefit.Decision) []int32 {
	if it := d.Allocations[0].Item; it.Origin != class.Plugin || d.Grants == nil || d.Grants[0].Devices == nil {
		return it.NUMA
	}
	if nodes := node.Kubelet.IDs(d.Grants[0].Devices[0].Slots[0].Nodes); nodes != nil {
		return nodes
	}
	return d.Allocations[0].Item.NUMA
}
