package cache

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// publish works out what follows from the changes since the last snapshot, and publishes the next. The caller holds mu.
func (c *Cache) publish() {
	last := c.published.Load()
	p := &publication{cache: c, next: *last, nodes: last.Next()}

	redefined := c.definitions.changed
	if redefined {
		p.applyDefinitions()
	}
	poolsChanged := c.applyChangedPools()
	if poolsChanged || redefined {
		p.applyMultiNodeDevices()
	}
	if p.next.Catalog != last.Catalog {
		for name := range c.sources {
			c.changed[name] = max(c.changed[name], classesChanged)
		}
	}
	for name, change := range c.changed {
		p.applyNode(name, last.Get(name), change)
	}

	next := p.finish()
	if p.nodes.TopologyChanged() || redefined || c.hyperNodesChanged || next.Topologies == nil {
		next.Topologies = newTopologies(next.Index, next.Definitions, next.Objects)
	}
	c.hyperNodesChanged = false
	c.published.Store(next)
	c.unpublished = false
	// Clearing a map that was once large would leave it slow to range over.
	if len(c.changed) > 0 {
		c.changed = map[string]nodeChange{}
	}
}

// publication is the next snapshot while it is being built.
type publication struct {
	cache        *Cache
	next         Snapshot
	nodes        *index.Editor
	deviceCounts class.CountChanges
	// multiNodeChanged is set when the multi-node devices have changed, or what holds keep of them.
	multiNodeChanged bool
}

func (p *publication) applyDefinitions() {
	p.next.Definitions = p.cache.definitions.current()
	var classes []*class.Class
	for _, definition := range p.next.Definitions {
		if definition.Class != nil {
			classes = append(classes, definition.Class)
		}
	}
	p.next.Catalog = p.next.Catalog.With(classes)
	p.cache.definitions.changed = false
}

// applyMultiNodeDevices collects the devices that several nodes reach, from DRA pools and from ResourcePools.
func (p *publication) applyMultiNodeDevices() {
	devices := p.cache.dra.devicesOn("")
	for _, definition := range p.next.Definitions {
		devices = append(devices, definition.Pool...)
	}
	devices = model.Classify(devices, p.next.Catalog)
	p.deviceCounts.Replace(p.next.multiNodeWithoutHolds, devices)
	p.next.multiNodeWithoutHolds = devices
	p.multiNodeChanged = true
}

// applyNode replaces a node with what its sources now say. old is nil for a node that is new to the fleet.
func (p *publication) applyNode(name string, old *model.Node, change nodeChange) {
	sources := p.cache.sources[name]
	if sources.Exists() && old != nil && change == onlyHeard {
		p.nodes.Set(&model.Node{Name: name, Sources: sources, Facts: old.Facts})
		return
	}
	if sources.Exists() && old != nil && change == classesChanged {
		facts := old.Reclassified(p.next.Catalog)
		p.nodes.Set(&model.Node{Name: name, Sources: sources, Facts: facts})
		p.deviceCounts.Replace(old.Devices, facts.Devices)
		return
	}
	var node *model.Node
	if sources.Exists() {
		node = model.NewNode(name, sources, p.next.Catalog, p.cache.dra.knowsPool)
		p.nodes.Set(node)
		p.setMultiNodeKept(name, node.MultiNodeKept)
	} else {
		p.nodes.Delete(name)
		p.setMultiNodeKept(name, sources.MultiNodeKeptWithoutNode())
	}
	p.deviceCounts.Replace(devicesOf(old), devicesOf(node))
	p.next.tolerationPlugin.add(old, -1)
	p.next.tolerationPlugin.add(node, 1)
}

// devicesOf returns the devices of a node, which may be nil.
func devicesOf(node *model.Node) class.Inventory {
	if node == nil {
		return nil
	}
	return node.Devices
}

func (p *publication) setMultiNodeKept(node string, kept []model.KeptDevice) {
	byNode := p.cache.multiNodeKept
	if kept == nil && byNode[node] == nil {
		return
	}
	p.multiNodeChanged = true
	if kept == nil {
		delete(byNode, node)
	} else {
		byNode[node] = kept
	}
}

// finish copies the rest of the cache into the snapshot. Copying a tree takes constant time, since the copies share their nodes.
func (p *publication) finish() *Snapshot {
	c := p.cache
	next := p.next
	next.Index = p.nodes.Done()
	next.DeviceCounts = p.deviceCounts.Apply(next.DeviceCounts)
	next.HasSlices = len(c.dra.slices) > 0
	next.SlicesWithoutNode = c.strayCount
	next.claims = c.dra.claims.Copy()
	next.holds = c.holds.Copy()
	next.generations = c.generations.Copy()
	next.Objects = c.objects
	next.waiting = c.waiting.Copy()
	next.nominated = c.nominated.Copy()
	next.mix = c.mixCounter.lazyMix(next.Index, next.waiting, c.waitingJournal)
	if p.multiNodeChanged {
		next.multiNodeKept = maps.Clone(c.multiNodeKept)
		next.takeKeptDevices()
	}
	return &next
}

// takeKeptDevices sets the multi-node devices to what holds and grants leave of them.
func (s *Snapshot) takeKeptDevices() {
	var kept []model.KeptDevice
	for _, node := range slices.Sorted(maps.Keys(s.multiNodeKept)) {
		kept = append(kept, s.multiNodeKept[node]...)
	}
	s.MultiNodeDevices = s.multiNodeWithoutHolds
	s.MultiNodeHeld = kept != nil
	if s.MultiNodeHeld {
		s.MultiNodeDevices = slices.Clone(s.multiNodeWithoutHolds)
		model.TakeKept(s.MultiNodeDevices, kept)
	}
}
