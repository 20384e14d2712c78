// Package availability says what the fleet has of each class of device: which devices a class matches, what state they
// are in, and how many of the free ones pods could really get. It does no I/O and reads no clock.
package availability

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Class is the availability of one class in the whole fleet.
type Class struct {
	*class.Class
	Counts Counts
	// Sample is set when a node of the sample fleet has devices of the class.
	Sample bool
	// Accelerator is set when some of the class's devices are GPUs or other accelerators.
	Accelerator bool
	// Nodes is empty unless a caller has set it from ByNode.
	Nodes []NodeCounts
	// Namespaces gives the Exclusive and Shared use of each namespace.
	Namespaces map[string]Counts
	// Overlaps is in order of the other class's name and kind.
	Overlaps []Overlap
	// counted is the nodes that the class was counted on.
	counted []countedNode
}

// NodeCounts is what one node has of a class. Node is empty for the devices that several nodes reach.
type NodeCounts struct {
	Node   string
	Counts Counts
}

// Overlap counts the devices that a class has in common with another class.
type Overlap struct {
	Other *class.Class
	// Total and Free are in thousandths of a device.
	Total, Free float64
}

// ByNode returns the class's counts on each node that has or may have devices of the class, in order of name.
func (c *Class) ByNode() []NodeCounts {
	var nodes []NodeCounts
	setOf := map[*classSets]int{}
	for _, node := range c.counted {
		at, known := setOf[node.classSets]
		if !known {
			at = node.setOf(c.Class)
			setOf[node.classSets] = at
		}
		if at < 0 {
			continue
		}
		counts := node.sets[at].countsIn(node.groups)
		if node.takesPods {
			counts.Obtainable = node.obtainable[at]
		}
		nodes = append(nodes, NodeCounts{Node: node.name, Counts: counts})
	}
	return nodes
}

// maxRemembered bounds each table of results that like nodes share.
const maxRemembered = 1 << 15

// Counter counts the devices of each class. It remembers each node's counts, so that only the nodes that have changed
// are counted again. It is not safe for concurrent use.
type Counter struct {
	companion Companion
	nodes     map[*model.Facts]*inventoryCounts
	// catalog has the classes that the two tables below hold for.
	catalog *class.Catalog
	// classSets is by keyOfGroups.
	classSets map[string]*classSets
	// probed has what pods could get on the nodes in some state. It is by the first class of each set.
	probed map[nodeState]map[className]Obtainable
}

// NewCounter returns a counter for one companion.
func NewCounter(companion Companion) *Counter {
	return &Counter{companion: companion, nodes: map[*model.Facts]*inventoryCounts{}}
}

// Count returns every class in order.
func (c *Counter) Count(ctx context.Context, fleet placement.Fleet) ([]*Class, error) {
	if c.probed == nil || c.catalog != fleet.Catalog || max(len(c.probed), len(c.classSets)) > maxRemembered {
		c.catalog = fleet.Catalog
		c.classSets = map[string]*classSets{}
		c.probed = map[nodeState]map[className]Obtainable{}
	}
	p := newProber(c.companion, fleet.Snapshot)
	nodes, err := c.countNodes(ctx, fleet, p)
	if err != nil {
		return nil, err
	}
	multiNode, err := c.countMultiNode(ctx, fleet, p)
	if err != nil {
		return nil, err
	}
	nodes = slices.Insert(nodes, 0, countedNode{inventoryCounts: multiNode, takesPods: true})
	return sumByClass(ctx, fleet.Classes(), nodes)
}

// countNodes counts the nodes that are new or have changed, forgets those that have gone, and returns all.
func (c *Counter) countNodes(ctx context.Context, fleet placement.Fleet, p *prober) ([]countedNode, error) {
	current := make(map[*model.Facts]*inventoryCounts, fleet.Len())
	nodes := make([]countedNode, 0, fleet.Len()+1)
	for node := range fleet.From("") {
		counts := c.nodes[node.Facts]
		if counts == nil {
			if err := ctx.Err(); err != nil {
				// The nodes that have been counted are kept for the next caller.
				maps.Copy(c.nodes, current)
				return nil, err
			}
			counts = c.countNode(node, p)
		}
		current[node.Facts] = counts
		nodes = append(nodes, countedNode{
			name:            node.Name,
			inventoryCounts: counts,
			sample:          node.Sample,
			takesPods:       fleet.TakesPods(node),
		})
	}
	c.nodes = current
	return nodes, nil
}

func (c *Counter) countNode(node *model.Node, p *prober) *inventoryCounts {
	groups := countGroups(node.Devices)
	key := keyOfGroups(groups)
	if c.classSets[key] == nil {
		c.classSets[key] = newClassSets(groups)
	}
	counts := &inventoryCounts{groups: groups, classSets: c.classSets[key]}
	counts.obtainable = make([]Obtainable, len(counts.sets))
	if !slices.ContainsFunc(groups, func(group groupCounts) bool { return group.Free > 0 }) {
		return counts
	}

	state := p.stateOf(node)
	if c.probed[state] == nil {
		c.probed[state] = map[className]Obtainable{}
	}
	probed := c.probed[state]
	// Sets that differ only in devices that are taken share a probe too.
	byUnusedDevices := map[string]Obtainable{}
	for i, set := range counts.sets {
		if set.countsIn(groups).Free == 0 {
			continue
		}
		example := set.classes[0]
		matches := matchesOfUnused(node.Devices, example)
		obtainable, known := byUnusedDevices[matches]
		if !known {
			obtainable, known = probed[nameOf(example)]
		}
		if !known {
			obtainable = p.probe(node, example)
			probed[nameOf(example)] = obtainable
		}
		byUnusedDevices[matches] = obtainable
		counts.obtainable[i] = obtainable
	}
	return counts
}

// matchesOfUnused returns how a class matches each device that a new pod could be given.
func matchesOfUnused(devices class.Inventory, c *class.Class) string {
	var matches []byte
	for i := range devices {
		item := &devices[i]
		if item.HasFreeUnits() || item.Leaving {
			matches = append(matches, byte(item.In(c)))
		}
	}
	return string(matches)
}
