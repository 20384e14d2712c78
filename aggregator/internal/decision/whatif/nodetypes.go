package whatif

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// maxTypes is how many of the fleet's most common node types are tried.
const maxTypes = 16

// typesOf returns the named nodes. If none is named, it returns one node of each of the fleet's most common types.
func typesOf(fleet cache.Snapshot, like []string) (types []*model.Node, _ error) {
	for i, name := range like {
		types = append(types, fleet.Get(name))
		if types[i] == nil || i == maxTypes {
			return nil, badInputf("buyLike[%d]: %.253q must be a node of the fleet, and one of at most %d", i, name, maxTypes)
		}
	}
	if types != nil {
		return types, nil
	}
	first := map[string]*model.Node{}
	counts := map[*model.Node]int{}
	for node := range fleet.From("") {
		if node.Cordoned || node.NotReady || node.MayHaveMorePods {
			continue
		}
		key := typeKeyOf(node)
		if first[key] == nil {
			first[key] = node
			types = append(types, node)
		}
		counts[first[key]]++
	}
	slices.SortStableFunc(types, func(a, b *model.Node) int { return counts[b] - counts[a] })
	return types[:min(len(types), maxTypes)], nil
}

// typeKeyOf returns a key that is equal for nodes of one type.
func typeKeyOf(node *model.Node) string {
	policy := node.KubeletPolicy()
	scope := policy.TopologyScope
	if policy.TopologyPolicy == "none" {
		scope = ""
	}
	instanceType := node.Labels[corev1.LabelInstanceTypeStable]
	return fmt.Sprintln(sizeOf(node), deviceModelsOf(node), instanceType, policy.TopologyPolicy, scope, node.LastingTaints())
}

// sizeOf returns a node's CPUs, memory, huge pages and devices. It rounds large amounts of
// memory down to whole gibibytes, because machines of one type differ by a few mebibytes.
func sizeOf(node *model.Node) amount.Map {
	const gibibyte = 1 << 30
	size := amount.Map{}
	for resource, total := range node.Allocatable {
		if amount.IsMemory(resource) && total > 10*gibibyte {
			total -= total % gibibyte
		}
		if resource == amount.CPU || amount.IsMemory(resource) {
			size[resource] = total
		}
	}
	for i := range node.Devices {
		item := &node.Devices[i]
		size[item.Resource] += item.Size() / class.One
	}
	maps.DeleteFunc(size, func(_ string, total int64) bool { return total == 0 })
	return size
}

func deviceModelsOf(node *model.Node) []string {
	models := map[string]bool{}
	for i := range node.Devices {
		models[node.Devices[i].Attributes["model"]] = true
	}
	delete(models, "")
	return slices.Sorted(maps.Keys(models))
}
