package whatif

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// maxCountedPods is how many of a workload's different pods get a count of further copies.
const maxCountedPods = 20

// MoreCopies is how many more of one pod are sure to fit. It ignores quotas and queues.
type MoreCopies struct {
	Pod   string
	Count int
}

// isCounted reports whether the free amounts include a resource of a node's totals.
func isCounted(resource string) bool { return resource != amount.Pods && resource != amount.Storage }

// addFreeAmounts adds what no pod of a node requests. It counts the resources of the node's totals in the units of
// package amount, and other devices in thousandths. Where a node's requests are known only as a range,
// the upper end counts as requested.
func addFreeAmounts(sums map[string]int64, node *model.Node) {
	for _, total := range node.Setting.Totals {
		if !isCounted(total.Resource) || total.Allocatable == 0 {
			continue
		}
		sums[total.Resource] += max(0, total.Allocatable-total.Most)
	}
	for i := range node.Devices {
		item := &node.Devices[i]
		if item.Origin != class.Plugin && item.Status == class.Ready {
			sums[devicePrefix+item.Resource] += max(0, item.Size()-item.Share(item.Used))
		}
	}
}

// devicePrefix marks the keys of free amounts that are in thousandths of a device. No resource's name has a space.
const devicePrefix = "device "

// freeAmounts returns what is free on the nodes that take pods.
func freeAmounts(fleet placement.Fleet) map[string]int64 {
	sums := map[string]int64{}
	for node := range fleet.From("") {
		if fleet.TakesPods(node) {
			addFreeAmounts(sums, node)
		}
	}
	return sums
}

// freeAmountsAfter returns what is free on the nodes that take pods, once the pods of some advice have started.
func freeAmountsAfter(fleet placement.Fleet, advice *placement.Advice) map[string]int64 {
	placed := map[string][]*placement.Placement{}
	for _, p := range advice.Placements {
		placed[p.Node.Name] = append(placed[p.Node.Name], p)
	}
	stopped := stoppedPodsByNode(fleet, advice)
	sums := map[string]int64{}
	free := map[string]int64{}
	for node := range fleet.From("") {
		if !fleet.TakesPods(node) {
			continue
		}
		if pods := stopped[node.Name]; pods != nil {
			node = node.WithoutPods(pods)
		}
		clear(free)
		addFreeAmounts(free, node)
		for _, p := range placed[node.Name] {
			subtractPlacement(free, p)
		}
		for resource, amount := range free {
			sums[resource] += amount
		}
	}
	return sums
}

// subtractPlacement lowers one node's free amounts by what a pod takes.
func subtractPlacement(free map[string]int64, p *placement.Placement) {
	subtract := func(resource string, taken int64) {
		if available, isKnown := free[resource]; isKnown {
			free[resource] = max(0, available-taken)
		}
	}
	for _, request := range p.Shape.Requests() {
		subtract(request.Resource, request.Amount)
	}
	for _, allocation := range p.Allocations {
		if allocation.Choice != nil && !allocation.Item.MultiNode {
			subtract(devicePrefix+allocation.Item.Resource, allocation.Item.Share(allocation.Use))
		}
	}
}

// freeChanges returns two sets of free amounts side by side, in cores, bytes and devices.
func freeChanges(before, after map[string]int64) []capacity.Change {
	var changes []capacity.Change
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		resource, isDevice := strings.CutPrefix(key, devicePrefix)
		unit := 1.0
		switch {
		case isDevice:
			unit = class.One
		case resource == amount.CPU:
			unit = amount.PerCPU
		}
		changes = append(changes, capacity.Change{Resource: resource, Before: float64(before[key]) / unit, After: float64(after[key]) / unit})
	}
	return changes
}

// countMoreCopies counts how many more of each of a workload's placed pods would fit once the pods of some advice
// have started. displaced is the number of displaced pods. They come first in the advice, and are skipped.
func countMoreCopies(ctx context.Context, fleet placement.Fleet, query placement.Query, advice *placement.Advice, displaced int) ([]MoreCopies, error) {
	counted := placement.QueryFor()
	counted.Claims = query.Claims
	counted.Candidates = query.Candidates
	counted.Alignment = query.Alignment
	for _, p := range advice.Placements {
		isDisplaced := p.Gang == "" && p.Rank < displaced
		isListed := slices.ContainsFunc(counted.Pods, func(spec *model.PodSpec) bool {
			return spec.Name == p.Pod.Spec.Name && spec.Namespace == p.Pod.Spec.Namespace
		})
		if isDisplaced || isListed || p.Pod.Spec.EveryNode || len(counted.Pods) == maxCountedPods {
			continue
		}
		// The placed spec has the API server's defaults already, and a pod that counts as created passes no quota.
		spec := *p.Pod.Spec
		spec.Created = true
		spec.Count = 1
		spec.Queue = nil
		spec.Update = nil
		spec.Elastic = nil
		spec.StartsAfter = nil
		counted.Pods = append(counted.Pods, &spec)
	}
	if len(counted.Pods) == 0 {
		return nil, nil
	}
	request, err := placement.NewRequest(withPlaced(fleet, advice), counted)
	if err != nil {
		return nil, err
	}
	fits, err := placement.CountFitsWithoutReasons(ctx, request)
	if err != nil {
		return nil, err
	}
	var more []MoreCopies
	for _, pod := range fits.Pods {
		more = append(more, MoreCopies{Pod: pod.Pod, Count: pod.Sure})
	}
	return more, nil
}
