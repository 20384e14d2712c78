package availability

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// nodeState is equal for nodes on which pods could get the same amount of each class. It leaves out how much CPU
// and memory a node has beyond what the companions of all its free devices need, since no two nodes agree in that.
type nodeState struct {
	// Either kubelet or cappedFree is set.
	kubelet    model.Signature
	cappedFree kubelet.CappedFree
	devices    string
	totals     string
	onOneCard  string
}

func (p *prober) stateOf(node *model.Node) nodeState {
	companion := p.companionPod(node, withExclusiveCPUs).Shape
	copies := mostProbePods(node.Devices)
	state := nodeState{devices: node.Devices.Signature(true), totals: totalsKey(node.Setting.Totals, companion, copies)}
	state.onOneCard = onOneCardKey(node)
	var known bool
	state.cappedFree, known = node.NUMAFree.CappedFor(companion, copies)
	if !known {
		state.kubelet = node.KubeletSignature
	}
	return state
}

// onOneCardKey encodes the most that one GPU has free of each resource that a container must get from one GPU.
func onOneCardKey(node *model.Node) string {
	var key []byte
	for i, total := range node.Setting.Totals {
		if free, isOnCards := node.SurelyFreeOnOneCard(total.Resource); isOnCards {
			key = binary.AppendVarint(key, int64(i))
			key = binary.AppendVarint(key, free)
		}
	}
	return string(key)
}

// mostProbePods bounds how many pods one probe asks a node to admit, including the last one, which is refused.
func mostProbePods(devices class.Inventory) int {
	pods := int64(1)
	for i := range devices {
		item := &devices[i]
		switch {
		case !item.HasFreeUnits():
		case item.IsCountOnly():
			pods += min(model.MaxPods, item.Units-item.Used.Units)
		default:
			pods++
		}
	}
	return int(min(model.MaxPods, pods))
}

// totalsKey encodes a node's totals. It has only the name of a built-in resource that covers so many companions.
func totalsKey(totals kubelet.Totals, companion *kubelet.Pod, copies int) string {
	var key []byte
	for _, total := range totals {
		key = binary.AppendUvarint(key, uint64(len(total.Resource)))
		key = append(key, total.Resource...)
		isEnough := amount.IsNative(total.Resource) || total.Resource == amount.Storage
		at := slices.IndexFunc(companion.Requests(), func(r kubelet.Request) bool { return r.Resource == total.Resource })
		if at >= 0 {
			isEnough = companion.Requests()[at].Amount*int64(copies) <= total.Allocatable-total.Most
		}
		key = strconv.AppendBool(key, isEnough)
		if isEnough {
			continue
		}
		for _, n := range []int64{total.Allocatable, total.Least, total.Most, total.Leaving} {
			key = binary.AppendVarint(key, n)
		}
	}
	return string(key)
}
