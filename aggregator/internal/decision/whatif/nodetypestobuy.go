package whatif

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/cost"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// This file finds the types of node that a purchase plan can choose among.

// nodeTypeToBuy is one type of node that a plan can buy.
type nodeTypeToBuy struct {
	name string
	// zone is the only zone that the new nodes go to. It is empty if they can go to any.
	zone string
	// example is an empty and healthy node of the type. report and pods are what each new node gets.
	example *model.Node
	report  *model.Report
	pods    []*model.Pod
	// perHour is nil if the type has no price.
	perHour *float64
	// zoneExamples has a node of the fleet for each zone, or other large unit, that the new nodes go to in turn.
	zoneExamples []*model.Node
	// New nodes fill new racks of rackSize nodes. rackLabel is empty if the fleet has no racks.
	rackLabel string
	rackSize  int
	// zoneLabels has the keys of the labels that a new node takes from its zone's example.
	zoneLabels []string
	domains    *failureDomains
	// made keeps the nodes that have been made so far.
	made []*model.Node
}

// nodeTypesToBuy returns the types that a query names or, if it names none, the fleet's commonest types. The smallest comes first.
// selected has the keys of the node labels that the demand selects by.
func nodeTypesToBuy(fleet placement.Fleet, query PurchaseQuery, selected sets.Set[string]) ([]*nodeTypeToBuy, error) {
	if len(query.Like)+len(query.Described) > maxTypes {
		return nil, badInputf("a plan can choose among at most %d types", maxTypes)
	}
	pools := poolsOf(fleet, selected)
	if len(query.Like)+len(query.Described) == 0 {
		pools = pools[:min(len(pools), maxTypes)]
	} else {
		var named []*nodePool
		for i, name := range query.Like {
			at := slices.IndexFunc(pools, func(pool *nodePool) bool { return slices.Contains(namesOf(pool.nodes), name) })
			if at < 0 {
				return nil, badInputf("like[%d]: the fleet has no node %.253q", i, name)
			}
			if !slices.Contains(named, pools[at]) {
				named = append(named, pools[at])
			}
		}
		pools = named
	}
	var types []*nodeTypeToBuy
	for _, pool := range pools {
		types = append(types, pool.typesToBuy(fleet, selected, query.Prices)...)
	}
	for _, report := range query.Described {
		node := model.NewNode(report.Name, model.Sources{Report: report}, fleet.Catalog, func(model.PoolName) bool { return true })
		described := newNodeTypeToBuy(node, daemonSetPodsFor(node, fleet), query.Prices)
		described.zone = node.Labels[corev1.LabelTopologyZone]
		types = append(types, described)
	}
	slices.SortStableFunc(types, func(a, b *nodeTypeToBuy) int { return a.compareSize(b) })
	return types, nil
}

// nodePool is the nodes of one type that the demand's node selectors cannot tell apart, except by their zones.
type nodePool struct {
	nodes []*model.Node
	// labels has the selected labels by which the pool differs from other pools of its type.
	labels labels.Set
}

// poolsOf divides a fleet's nodes into pools. The largest comes first.
func poolsOf(fleet placement.Fleet, selected sets.Set[string]) []*nodePool {
	keys := selected.Clone().Delete(corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelInstanceTypeStable)
	byType := map[string]map[string]*nodePool{}
	var pools []*nodePool
	for node := range fleet.From("") {
		own := labels.Set{}
		for key := range keys {
			if value, has := node.Labels[key]; has {
				own[key] = value
			}
		}
		typeKey := typeKeyOf(node)
		if byType[typeKey] == nil {
			byType[typeKey] = map[string]*nodePool{}
		}
		pool := byType[typeKey][own.String()]
		if pool == nil {
			pool = &nodePool{labels: own}
			byType[typeKey][own.String()] = pool
			pools = append(pools, pool)
		}
		pool.nodes = append(pool.nodes, node)
	}
	for _, ofType := range byType {
		if len(ofType) == 1 {
			for _, pool := range ofType {
				pool.labels = nil
			}
		}
	}
	slices.SortStableFunc(pools, func(a, b *nodePool) int { return cmp.Compare(len(b.nodes), len(a.nodes)) })
	return pools
}

// typesToBuy returns the pool's type. If the demand selects zones, it also returns the same type for each of the pool's zones.
func (p *nodePool) typesToBuy(fleet placement.Fleet, selected sets.Set[string], prices *model.Prices) []*nodeTypeToBuy {
	// A DaemonSet's pod may be missing from some nodes, so the example is a node that has the most.
	example := slices.MaxFunc(p.nodes, func(a, b *model.Node) int {
		return cmp.Compare(len(daemonSetAndStaticPods(a)), len(daemonSetAndStaticPods(b)))
	})
	anywhere := newNodeTypeToBuy(withAllDevicesDescribed(fleet.Snapshot, example), daemonSetAndStaticPods(example), prices)
	if len(p.labels) > 0 {
		anywhere.name += " with " + p.labels.String()
	}
	types := []*nodeTypeToBuy{anywhere}
	if !selected.Has(corev1.LabelTopologyZone) {
		return types
	}
	zones := sets.New[string]()
	for _, node := range p.nodes {
		zones.Insert(node.Labels[corev1.LabelTopologyZone])
	}
	for _, zone := range sets.List(zones.Delete("")) {
		inZone := *anywhere
		inZone.name += " in " + zone
		inZone.zone = zone
		types = append(types, &inZone)
	}
	return types
}

func newNodeTypeToBuy(node *model.Node, pods []*model.Pod, prices *model.Prices) *nodeTypeToBuy {
	node = node.WithHealthyDevices()
	o := &nodeTypeToBuy{name: cmp.Or(node.NodeType(), node.Name), example: node, pods: pods}
	if node.Report != nil {
		o.report = node.Report.WithoutPods().WithHealthyDevices()
	}
	if perHour, isPriced := cost.OfNode(prices, node); isPriced {
		o.perHour = &perHour
	}
	return o
}

// daemonSetPodsFor returns the DaemonSet pods that hardware which the fleet lacks would run.
// Those are the pods of the fleet's commonest type with the same accelerator, or else of its commonest type.
func daemonSetPodsFor(node *model.Node, fleet placement.Fleet) []*model.Pod {
	examples, _ := typesOf(fleet.Snapshot, nil) // Only a name that is asked for can cause an error.
	if len(examples) == 0 {
		return nil
	}
	wanted, _, _ := mainResourceOf(node)
	at := slices.IndexFunc(examples, func(example *model.Node) bool {
		resource, _, _ := mainResourceOf(example)
		return resource == wanted
	})
	isStaticPod := func(pod *model.Pod) bool { return !strings.HasPrefix(pod.Workload, "DaemonSet/") }
	return slices.DeleteFunc(daemonSetAndStaticPods(examples[max(0, at)]), isStaticPod)
}

// compareSize orders types by their devices, and then by their prices or else their CPUs.
func (o *nodeTypeToBuy) compareSize(other *nodeTypeToBuy) int {
	hasDevices := func(o *nodeTypeToBuy) int { return min(1, len(o.example.Devices)) }
	order := cmp.Compare(hasDevices(o), hasDevices(other))
	if o.perHour != nil && other.perHour != nil {
		return cmp.Or(order, cmp.Compare(*o.perHour, *other.perHour))
	}
	return cmp.Or(
		cmp.Compare(len(o.example.Devices), len(other.example.Devices)),
		cmp.Compare(o.example.Allocatable[amount.CPU], other.example.Allocatable[amount.CPU]),
	)
}
