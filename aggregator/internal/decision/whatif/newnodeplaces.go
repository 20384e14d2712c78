package whatif

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file makes the new nodes of a type to buy, and puts them into racks and zones.

// chooseZonesAndRacks decides where the type's new nodes go. They are spread over the units that Survive names, if those are
// larger than racks. Otherwise they are spread over the zones, unless a gang needs them close together.
func (o *nodeTypeToBuy) chooseZonesAndRacks(fleet placement.Fleet, r *failureDomains, hasGang bool) {
	o.domains = r
	topology := cmp.Or(r.topology, fleet.Topologies.List()[0])
	o.zoneLabels = []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone}
	levels := topology.Levels[:len(topology.Levels)-1]
	for i, level := range levels {
		switch {
		case level.Label == "" || slices.Contains(o.zoneLabels, level.Label):
		case i == len(levels)-1:
			o.rackLabel = level.Label
		default:
			o.zoneLabels = append(o.zoneLabels, level.Label)
		}
	}
	zoneOf := func(*model.Node) string { return "" }
	if o.spreadsOverFailureDomains() {
		zoneOf = r.unitOf
	} else if !hasGang {
		zoneOf = func(node *model.Node) string { return node.Labels[corev1.LabelTopologyZone] }
	}
	seen := sets.New[string]()
	inRack := map[string]int{}
	for _, node := range o.neighbours(fleet) {
		if !seen.Has(zoneOf(node)) {
			seen.Insert(zoneOf(node))
			o.zoneExamples = append(o.zoneExamples, node)
		}
		if rack := node.Labels[o.rackLabel]; rack != "" {
			inRack[rack]++
			o.rackSize = max(o.rackSize, inRack[rack])
		}
	}
}

// spreadsOverFailureDomains reports whether Survive names units that are larger than racks, or that labels do not describe.
func (o *nodeTypeToBuy) spreadsOverFailureDomains() bool {
	r := o.domains
	return r.topology != nil && (o.rackLabel == "" || r.topology.Levels[r.depth-1].Label != o.rackLabel)
}

// neighbours returns the nodes beside which new ones would stand: the fleet's nodes of the same type or, if it has none, all.
// If the type is for one zone, they are only those of that zone.
func (o *nodeTypeToBuy) neighbours(fleet placement.Fleet) []*model.Node {
	all := slices.Collect(fleet.From(""))
	ofType := slices.DeleteFunc(slices.Clone(all), func(node *model.Node) bool { return node.NodeType() != o.example.NodeType() })
	isElsewhere := func(node *model.Node) bool { return o.zone != "" && node.Labels[corev1.LabelTopologyZone] != o.zone }
	all = slices.DeleteFunc(all, isElsewhere)
	ofType = slices.DeleteFunc(ofType, isElsewhere)
	switch {
	case len(ofType) > 0:
		return ofType
	case len(all) > 0:
		return all
	}
	return []*model.Node{o.example}
}

// nodes returns the first count of the type's new nodes.
func (o *nodeTypeToBuy) nodes(count int) []*model.Node {
	for i := len(o.made); i < count; i++ {
		zone := o.zoneExamples[i%len(o.zoneExamples)]
		labels := map[string]string{}
		for _, key := range o.zoneLabels {
			if value, has := zone.Labels[key]; has {
				labels[key] = value
			}
		}
		if o.rackSize > 0 {
			labels[o.rackLabel] = o.rackOf(i)
		}
		o.made = append(o.made, o.example.AsNew(fmt.Sprintf("%s-%05d", o.namePrefix(), i+1), o.report, o.pods, labels))
	}
	return o.made[:count]
}

func (o *nodeTypeToBuy) namePrefix() string {
	return strings.TrimSuffix("new-"+o.example.Name+"-"+o.zone, "-")
}

// rackOf names the rack of the new node with an index.
func (o *nodeTypeToBuy) rackOf(index int) string {
	zone := index % len(o.zoneExamples)
	rackInZone := index / len(o.zoneExamples) / o.rackSize
	return fmt.Sprintf("%s-%d", o.namePrefix(), 1+zone+rackInZone*len(o.zoneExamples))
}

// unitOf returns the unit with which the new node with an index would be lost.
func (o *nodeTypeToBuy) unitOf(index int) string {
	if o.spreadsOverFailureDomains() {
		return o.domains.unitOf(o.zoneExamples[index%len(o.zoneExamples)])
	}
	return o.domains.unitOf(o.nodes(index + 1)[index])
}

// cannotHelpAfter reports whether all of the type's new nodes would be in the zone, or other large unit, that has failed.
func (o *nodeTypeToBuy) cannotHelpAfter(lost outage) bool {
	return o.spreadsOverFailureDomains() && len(o.zoneExamples) == 1 && o.unitOf(0) == lost.unit
}
