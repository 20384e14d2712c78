// Package availability says what the fleet has of each class of device: which devices a class matches, what state they
// are in, and how many of the free ones pods could really get. It does no I/O and reads no clock.
package availability

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Class is the availability of one class in the whole fleet.
type Class struct {
	*class.Class
	Counts Counts
	// Sample is set when a node of the sample fleet has devices of the class.
	Sample bool
	// Nodes is filled only on request. It is in order of name.
	Nodes []NodeCounts
	// Namespaces gives the Exclusive and Shared use of each namespace.
	Namespaces map[string]Counts
	// Overlaps is in order of the other class's name and kind.
	Overlaps []Overlap
}

// NodeCounts is what one node has of a class. Node is empty for the devices that several nodes reach.
type NodeCounts struct {
	Node   string
	Counts Counts
}

// Overlap counts the devices that a class has in common with another class.
type Overlap struct {
	Other  *class.Class
	Counts Counts
}

// Counter counts the devices of each class. It remembers each node's counts, so that only the nodes that have changed
// are counted again. It is not safe for concurrent use.
type Counter struct {
	companion Companion
	nodes     map[*model.Facts]countsByClass
}

// NewCounter returns a counter for one companion.
func NewCounter(companion Companion) *Counter {
	return &Counter{companion: companion}
}

// Count returns every class in order. A class for which byNode is true also gets its counts on each node.
func (c *Counter) Count(ctx context.Context, fleet placement.Fleet, byNode func(*class.Class) bool) ([]*Class, error) {
	p := &prober{
		Companion:        c.companion,
		clusterResources: nodefit.NewClusterResources(fleet.Snapshot),
		pods:             map[probeKey]*workload.PodSet{},
	}
	if err := c.countChangedNodes(ctx, fleet, p); err != nil {
		return nil, err
	}
	sum := fleetSum{
		byNode:  byNode,
		classes: countsByClass{},
		nodes:   map[className][]NodeCounts{},
		samples: map[className]bool{},
	}
	sum.add("", c.countMultiNode(fleet, p), true)
	for node := range fleet.From("") {
		own := c.nodes[node.Facts]
		sum.add(node.Name, own, fleet.TakesPods(node))
		if node.Sample {
			for name := range own {
				sum.samples[name] = true
			}
		}
	}
	sum.classes.findOverlaps()
	var classes []*Class
	for _, one := range fleet.Classes() {
		classes = append(classes, sum.availabilityOf(one))
	}
	return classes, nil
}

// countChangedNodes counts the nodes that are new or have changed, and forgets those that have gone.
func (c *Counter) countChangedNodes(ctx context.Context, fleet placement.Fleet, p *prober) error {
	// Nodes with an equal probeInput give the same result, so only the first of them is probed.
	type probeInput struct {
		kubelet         unique.Handle[string]
		devices, totals string
		class           className
	}
	probed := map[probeInput]Obtainable{}
	current := make(map[*model.Facts]countsByClass, fleet.Len())
	for node := range fleet.From("") {
		remembered, unchanged := c.nodes[node.Facts]
		if unchanged {
			current[node.Facts] = remembered
			continue
		}
		if err := ctx.Err(); err != nil {
			// The nodes that have been counted are kept for the next caller.
			maps.Copy(current, c.nodes)
			c.nodes = current
			return err
		}
		own := countInventory(node.Devices)
		input := probeInput{
			kubelet: node.KubeletSignature,
			devices: node.Devices.Signature(true),
			totals:  fmt.Sprint(node.Setting.Totals),
		}
		for name, counts := range own {
			input.class = name
			obtainable, known := probed[input]
			if !known && counts.Free > 0 {
				obtainable = p.probe(node, counts.class)
				probed[input] = obtainable
			}
			counts.Obtainable = obtainable
		}
		current[node.Facts] = own
	}
	c.nodes = current
	return nil
}

// fleetSum adds up the counts of a fleet's nodes.
type fleetSum struct {
	byNode  func(*class.Class) bool
	classes countsByClass
	// nodes has the counts on each node, for the classes that byNode picks.
	nodes   map[className][]NodeCounts
	samples map[className]bool
}

// add adds the counts of one node. Nothing is obtainable on a node that takes no pods.
func (s *fleetSum) add(node string, own countsByClass, takesPods bool) {
	for name, part := range own {
		counts := part.Counts
		if !takesPods {
			counts.Obtainable = Obtainable{}
		}
		total := s.classes.of(part.class)
		total.add(counts)
		if s.byNode(part.class) {
			s.nodes[name] = append(s.nodes[name], NodeCounts{Node: node, Counts: counts})
		}
		for namespace, use := range part.namespaces {
			addTo(total.namespaces, namespace, use)
		}
		for group, common := range part.groups {
			addTo(s.classes.groups(group.resource), group, common)
		}
	}
}

func (s *fleetSum) availabilityOf(c *class.Class) *Class {
	total := s.classes.of(c)
	result := &Class{
		Class:      total.class,
		Counts:     total.Counts,
		Sample:     s.samples[nameOf(c)],
		Nodes:      s.nodes[nameOf(c)],
		Namespaces: total.namespaces,
	}
	for name, common := range total.overlaps {
		result.Overlaps = append(result.Overlaps, Overlap{Other: s.classes[name].class, Counts: common})
	}
	slices.SortFunc(result.Overlaps, func(a, b Overlap) int { return class.Compare(a.Other, b.Other) })
	return result
}
