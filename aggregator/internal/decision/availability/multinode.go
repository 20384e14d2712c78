package availability

import (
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
	local countsByClass
}

// localCounts returns what the node has of a class in devices of its own.
func (n *candidateNode) localCounts(c *class.Class) Counts {
	local := n.local[nameOf(c)]
	if local == nil {
		return Counts{}
	}
	return local.Counts
}

// canUse reports whether the node reaches a device, and would admit a companion for it.
func (n *candidateNode) canUse(item *class.Item) bool {
	reaches := item.NodeSelector == nil || item.NodeSelector.Match(n.object)
	return reaches && n.companions() > 0
}

// countMultiNode counts the devices that several nodes reach.
func (c *Counter) countMultiNode(fleet placement.Fleet, p *prober) countsByClass {
	devices := fleet.MultiNodeDevices
	counts := countInventory(devices)
	if len(counts) == 0 {
		return counts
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
	for _, own := range counts {
		own.Obtainable = obtainableMultiNode(own.class, devices, ledger, nodes)
	}
	return counts
}

// obtainableMultiNode gives each free multi-node device of a class to the first node that reaches the device and has a
// companion left after its own devices. ledger is the devices' ledger before any device is given.
func obtainableMultiNode(c *class.Class, devices class.Inventory, ledger *class.Ledger, nodes []*candidateNode) Obtainable {
	var result Obtainable
	ledgerAfterGiving := class.NewLedger(devices)
	given := map[*candidateNode]int{}
	// reachedFirst sums, for each node, the free devices that no earlier node can use.
	reachedFirst := map[*candidateNode]float64{}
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
			local := node.localCounts(c)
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
