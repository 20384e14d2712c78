package availability

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// candidateNode is a node on which a pod might use a device that several nodes reach.
type candidateNode struct {
	object *corev1.Node
	// companions returns how many companions the node would admit.
	companions func() int
	// local has the counts of the devices that only this node can use.
	local *inventoryCounts
}

// canUse reports whether the node reaches a device, and would admit a companion for it.
func (n *candidateNode) canUse(item *class.Item) bool {
	reaches := item.NodeSelector == nil || item.NodeSelector.Match(n.object)
	return reaches && n.companions() > 0
}

// countMultiNode counts the devices that several nodes reach.
func (c *Counter) countMultiNode(ctx context.Context, fleet placement.Fleet, p *prober) (*inventoryCounts, error) {
	devices := fleet.MultiNodeDevices
	counts := &inventoryCounts{groups: countGroups(devices), classSets: &classSets{}}
	if len(devices) == 0 {
		return counts, nil
	}
	var nodes []*candidateNode
	for node := range fleet.From("") {
		if !fleet.TakesPods(node) {
			continue
		}
		enough := min(model.MaxPods, len(devices)+len(node.Devices))
		nodes = append(nodes, &candidateNode{
			object:     &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}},
			companions: sync.OnceValue(func() int { return p.companions(node, enough) }),
			local:      c.nodes[node.Facts],
		})
	}
	ledger := class.NewLedger(devices)
	// What is obtainable depends on the class's devices on each node too, so each class is a set of its own.
	for _, set := range newClassSets(counts.groups).sets {
		for i, one := range set.classes {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			counts.sets = append(counts.sets, classSet{classes: set.classes[i : i+1], matches: set.matches})
			counts.obtainable = append(counts.obtainable, obtainableMultiNode(one, devices, ledger, nodes))
		}
	}
	return counts, nil
}

// obtainableMultiNode gives each free multi-node device of a class to the first node that reaches the device and has a
// companion left after its own devices. ledger is the devices' ledger before any device is given.
func obtainableMultiNode(c *class.Class, devices class.Inventory, ledger *class.Ledger, nodes []*candidateNode) Obtainable {
	var result Obtainable
	ledgerAfterGiving := class.NewLedger(devices)
	given := map[*candidateNode]int{}
	// reachedFirst sums, for each node, the free devices that no earlier node can use.
	reachedFirst := map[*candidateNode]float64{}
	// localOf has what pods could get of each node's own devices.
	localOf := map[*candidateNode]Obtainable{}
	for i := range devices {
		item := &devices[i]
		if item.In(c) != class.Yes || !isFree(item, ledgerAfterGiving) {
			continue
		}
		free := countItem(item, ledger).Free
		first := true
		for _, node := range nodes {
			if !node.canUse(item) {
				continue
			}
			local, known := localOf[node]
			if !known {
				local = node.local.obtainableOf(c)
				localOf[node] = local
			}
			if first {
				if item.Form != class.Amount {
					reachedFirst[node] += free
				}
				result.LargestOnNode = max(result.LargestOnNode, free, reachedFirst[node]+local.LargestOnNode)
				first = false
			}
			companionsTaken := given[node] + int(local.Usable/class.One)
			if companionsTaken < node.companions() {
				given[node]++
				result.Usable += free
				ledgerAfterGiving.Draw(item, 1)
				break
			}
		}
	}
	return result
}
