package whatif

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/cost"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// This file makes the nodes that a purchase plan can add, and puts them into racks and zones.

// offer is one type of node that a plan can buy.
type offer struct {
	name string
	// example is an empty and healthy node of the type. report and pods are what each new node gets.
	example *model.Node
	report  *model.Report
	pods    []*model.Pod
	// perHour is nil if the type has no price.
	perHour *float64
	// sites has a node of the fleet for each zone, or other large unit, that the new nodes go to in turn.
	sites []*model.Node
	// New nodes fill new racks of rackSize nodes. rackLabel is empty if the fleet has no racks.
	rackLabel string
	rackSize  int
	// siteLabels has the keys of the labels that a new node takes from its site.
	siteLabels []string
	reserve    reserve
	// made keeps the nodes that have been made so far.
	made []*model.Node
}

// offersOf returns the types that a query names or, if it names none, the fleet's commonest types. The smallest comes first.
func offersOf(fleet placement.Fleet, query PurchaseQuery) ([]*offer, error) {
	for i, name := range query.Like {
		if fleet.Get(name) == nil {
			return nil, badInputf("like[%d]: the fleet has no node %.253q", i, name)
		}
	}
	if len(query.Like)+len(query.Described) > maxTypes {
		return nil, badInputf("a plan can choose among at most %d types", maxTypes)
	}
	examples, err := typesOf(fleet.Snapshot, query.Like)
	if err != nil {
		return nil, err
	}
	var offers []*offer
	if len(query.Like) > 0 || len(query.Described) == 0 {
		for _, node := range examples {
			offers = append(offers, newOffer(withAllDevicesDescribed(fleet.Snapshot, node), podsOfNode(node), query.Prices))
		}
	}
	for _, report := range query.Described {
		node := model.NewNode(report.Name, model.Sources{Report: report}, fleet.Catalog, func(model.PoolName) bool { return true })
		offers = append(offers, newOffer(node, daemonSetPodsFor(node, fleet), query.Prices))
	}
	slices.SortStableFunc(offers, func(a, b *offer) int { return a.compareSize(b) })
	return offers, nil
}

func newOffer(node *model.Node, pods []*model.Pod, prices *model.Prices) *offer {
	node = node.WithHealthyDevices()
	o := &offer{name: cmp.Or(node.NodeType(), node.Name), example: node, pods: pods}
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
	return slices.DeleteFunc(podsOfNode(examples[max(0, at)]), isStaticPod)
}

// compareSize orders types by their devices, and then by their prices or else their CPUs.
func (o *offer) compareSize(other *offer) int {
	hasDevices := func(o *offer) int { return min(1, len(o.example.Devices)) }
	order := cmp.Compare(hasDevices(o), hasDevices(other))
	if o.perHour != nil && other.perHour != nil {
		return cmp.Or(order, cmp.Compare(*o.perHour, *other.perHour))
	}
	return cmp.Or(
		cmp.Compare(len(o.example.Devices), len(other.example.Devices)),
		cmp.Compare(o.example.Allocatable[amount.CPU], other.example.Allocatable[amount.CPU]),
	)
}

// locate decides where the type's new nodes go. They are spread over the units that the reserve is about, if those are
// larger than racks. Otherwise they are spread over the zones, unless a gang needs them close together.
func (o *offer) locate(fleet placement.Fleet, r reserve, hasGang bool) {
	o.reserve = r
	topology := cmp.Or(r.topology, fleet.Topologies.List()[0])
	o.siteLabels = []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone}
	levels := topology.Levels[:len(topology.Levels)-1]
	for i, level := range levels {
		switch {
		case level.Label == "" || slices.Contains(o.siteLabels, level.Label):
		case i == len(levels)-1:
			o.rackLabel = level.Label
		default:
			o.siteLabels = append(o.siteLabels, level.Label)
		}
	}
	siteOf := func(*model.Node) string { return "" }
	if o.survivesLossOfSite() {
		siteOf = r.unitOf
	} else if !hasGang {
		siteOf = func(node *model.Node) string { return node.Labels[corev1.LabelTopologyZone] }
	}
	seen := sets.New[string]()
	inRack := map[string]int{}
	for _, node := range o.neighbours(fleet) {
		if !seen.Has(siteOf(node)) {
			seen.Insert(siteOf(node))
			o.sites = append(o.sites, node)
		}
		if rack := node.Labels[o.rackLabel]; rack != "" {
			inRack[rack]++
			o.rackSize = max(o.rackSize, inRack[rack])
		}
	}
}

// survivesLossOfSite reports whether the reserve is about units that are larger than racks, or that labels do not describe.
func (o *offer) survivesLossOfSite() bool {
	r := o.reserve
	return r.topology != nil && (o.rackLabel == "" || r.topology.Levels[r.depth-1].Label != o.rackLabel)
}

// neighbours returns the nodes beside which new ones would stand: the fleet's nodes of the same type or, if it has none, all.
func (o *offer) neighbours(fleet placement.Fleet) []*model.Node {
	all := slices.Collect(fleet.From(""))
	ofType := slices.DeleteFunc(slices.Clone(all), func(node *model.Node) bool { return node.NodeType() != o.example.NodeType() })
	switch {
	case len(ofType) > 0:
		return ofType
	case len(all) > 0:
		return all
	}
	return []*model.Node{o.example}
}

// nodes returns the first count of the type's new nodes.
func (o *offer) nodes(count int) []*model.Node {
	for i := len(o.made); i < count; i++ {
		site := o.sites[i%len(o.sites)]
		labels := map[string]string{}
		for _, key := range o.siteLabels {
			if value, has := site.Labels[key]; has {
				labels[key] = value
			}
		}
		if o.rackSize > 0 {
			labels[o.rackLabel] = o.rackOf(i)
		}
		o.made = append(o.made, o.example.AsNew(fmt.Sprintf("new-%s-%05d", o.example.Name, i+1), o.report, o.pods, labels))
	}
	return o.made[:count]
}

// rackOf names the rack of the new node with an index.
func (o *offer) rackOf(index int) string {
	site := index % len(o.sites)
	rackInSite := index / len(o.sites) / o.rackSize
	return fmt.Sprintf("new-%s-%d", o.example.Name, 1+site+rackInSite*len(o.sites))
}

// unitOf returns the unit with which the new node with an index would be lost.
func (o *offer) unitOf(index int) string {
	if o.survivesLossOfSite() {
		return o.reserve.unitOf(o.sites[index%len(o.sites)])
	}
	return o.reserve.unitOf(o.nodes(index + 1)[index])
}
