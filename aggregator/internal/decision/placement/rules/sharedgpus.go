package rules

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// assumption says how to count what is not known about a node's pods.
type assumption int

const (
	// In the bestCase, terminating pods have ended and every unknown amount is as small as it can be.
	bestCase assumption = iota
	worstCase
)

// sharedGPUs is one node's GPUs as the KAI scheduler counts them.
type sharedGPUs struct {
	assumption assumption
	// memoryMiB is the memory of each GPU, or 0 if that is unknown.
	memoryMiB int64
	// free counts the GPUs that no pod has any part of.
	free int
	// room has what is left of each shared GPU, in the unit of size.
	room []int64
	// unreserved counts the shared GPUs that no reservation pod holds. The node's totals count those GPUs as free.
	unreserved            int
	hasShareOfUnknownSize bool
}

// gpuMemoryMiB returns the memory that KAI counts on each of a node's GPUs, or 0 if no label tells.
func gpuMemoryMiB(node *model.Node) int64 {
	const mebi = 1 << 20
	memory, err := strconv.ParseInt(node.Labels[model.GPUMemoryLabel], 10, 64)
	if err != nil || memory < 0 {
		return 0
	}
	if memory >= mebi {
		memory /= mebi // Some releases of GPU Feature Discovery write the label in bytes.
	}
	// KAI rounds down to a multiple of 100, so that each percent is a whole number of MiB.
	return memory / 100 * 100
}

// countSharedGPUs counts what the node's pods, and the pods that the request has placed there, leave of the node's GPUs.
func countSharedGPUs(info NodeInfo, assumption assumption) *sharedGPUs {
	total, _ := info.Node.Setting.Totals.Find(model.SharedGPUResource)
	g := &sharedGPUs{
		assumption: assumption,
		memoryMiB:  gpuMemoryMiB(info.Node),
		free:       int(total.Allocatable - total.Most),
	}
	if assumption == bestCase {
		g.free = int(total.Allocatable - total.Least + total.Leaving)
	}
	g.addPods(info.Pods)
	for _, pod := range info.Assumed {
		g.free -= wholeGPUs(pod.Shape.Requests())
		if pod.Spec.GPUShare != nil {
			g.place(pod.Spec.GPUShare)
		}
	}
	return g
}

// addPods counts a node's own pods. Their labels tell which of them share a GPU.
func (g *sharedGPUs) addPods(pods []*model.Pod) {
	usedByGroup := map[string]int64{}
	var reservations []*model.Pod
	var withoutGroup []*model.GPUShare
	hasUnknownPod := false
	for _, pod := range pods {
		isGone := pod.HasEnded() || (pod.Fate == model.Terminating && g.assumption == bestCase)
		switch {
		case isGone:
		case pod.ReservesSharedGPU():
			reservations = append(reservations, pod)
		case pod.GPUShare != nil:
			groups := pod.GPUGroups()
			for _, group := range groups {
				usedByGroup[group] += g.size(pod.GPUShare)
			}
			if len(groups) == 0 {
				withoutGroup = append(withoutGroup, pod.GPUShare)
			}
		case !pod.LabelsKnown:
			hasUnknownPod = true
		}
	}

	reserved := map[string]bool{}
	for _, pod := range reservations {
		groups := pod.GPUGroups()
		if len(groups) > 0 && usedByGroup[groups[0]] > 0 {
			reserved[groups[0]] = true
		} else if g.assumption == bestCase {
			g.free += wholeGPUs(pod.Requests) // No pod is known to use this GPU, and KAI then gives it back.
		}
	}
	for _, group := range slices.Sorted(maps.Keys(usedByGroup)) {
		room := g.capacity() - usedByGroup[group]
		if hasUnknownPod && g.assumption == worstCase {
			room = 0 // A pod without a Pod object may have the rest.
		}
		g.room = append(g.room, room)
		if !reserved[group] {
			g.free--
			g.unreserved++
		}
	}
	for _, share := range withoutGroup {
		g.place(share)
	}
}

// capacity returns the size of a whole GPU. That is its memory in MiB or, where the memory is unknown, 100 percent.
func (g *sharedGPUs) capacity() int64 {
	if g.memoryMiB == 0 {
		return 100
	}
	return g.memoryMiB
}

// size returns how much of one GPU's capacity a share takes.
func (g *sharedGPUs) size(share *model.GPUShare) int64 {
	if share.MemoryMiB == 0 {
		// The small addition keeps a product such as 0.29 * 100 from being rounded down to 28.
		size := math.Floor(share.Fraction*float64(g.capacity()) + 1e-6)
		return max(1, int64(size))
	}
	if g.memoryMiB > 0 {
		return min(share.MemoryMiB, g.memoryMiB)
	}
	g.hasShareOfUnknownSize = true
	if g.assumption == bestCase {
		return 1
	}
	return g.capacity()
}

// place puts a share on the fullest GPUs that have room for it, as KAI does by default, and then on free GPUs.
func (g *sharedGPUs) place(share *model.GPUShare) {
	size := g.size(share)
	left := max(1, share.Devices)
	slices.Sort(g.room)
	for i := range g.room {
		if left > 0 && g.room[i] >= size {
			g.room[i] -= size
			left--
		}
	}
	for range min(left, g.free) {
		g.room = append(g.room, g.capacity()-size)
		g.free--
		g.unreserved++
	}
}

// withRoomFor counts the GPUs that could each take a share.
func (g *sharedGPUs) withRoomFor(share *model.GPUShare) int {
	size := g.size(share)
	count := max(0, g.free)
	for _, room := range g.room {
		if room >= size {
			count++
		}
	}
	return count
}
