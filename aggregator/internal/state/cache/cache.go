// Package cache holds what is known of every node, and publishes it as immutable snapshots.
//
// One writer at a time changes the cache. The writer merges the sources of each node that its change touched,
// updates the index, and publishes the next snapshot by swapping a pointer. Readers take no lock and do no work.
package cache

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// MaxNodes is the size of the largest fleet.
const MaxNodes = 100_000

// ErrFull refuses a node past MaxNodes.
var ErrFull = fmt.Errorf("the fleet is at its limit of %d nodes", MaxNodes)

// ErrTaken refuses a second capture of one name.
var ErrTaken = errors.New("the fleet already has a node of this name")

// Cache is one fleet. It is safe for concurrent use.
// The methods of its embedded Writer publish their change before they return.
type Cache struct {
	Writer

	published atomic.Pointer[Snapshot]
	// latestSeen is no earlier than any node's LastSeen. It is in Unix microseconds.
	latestSeen atomic.Int64
	mixCounter mixCounter

	// mu is held by the one writer. It guards all fields below.
	mu sync.Mutex
	// unpublished is set while the published snapshot lacks a change.
	unpublished bool
	// sources also has the pods and devices of nodes that are not in the fleet.
	sources map[string]model.Sources
	// memberCount counts the nodes in the fleet, and strayCount the other nodes that have ResourceSlices.
	memberCount int
	strayCount  int
	changed     map[string]nodeChange

	dra         draObjects
	definitions definitions
	holds       btree.Map[string, *model.Hold]
	grants      map[model.MemberKey]*model.Grant
	// endedGrants has the grants that have ended lately, by the UIDs of their pods.
	endedGrants map[string][]endedGrant
	generations btree.Map[string, int64]
	// multiNodeKept has, by node, what holds and grants keep of the devices that several nodes reach.
	multiNodeKept map[string][]model.KeptDevice
	objects       *kubeobject.Store
	// hyperNodesChanged is set while the published topologies lack a change to a HyperNode.
	hyperNodesChanged bool
	// waiting has the pods that have no node yet.
	waiting        btree.Map[string, *model.Pod]
	waitingJournal index.Journal
	// nominated has those of the waiting pods that have a nominated node.
	nominated btree.Map[string, *model.Pod]
}

// nodeChange says how much of a node must be worked out again for the next snapshot.
type nodeChange int

const (
	// onlyHeard is a change that leaves the node's Facts as they are, such as a heartbeat.
	onlyHeard nodeChange = iota
	// classesChanged is a change to the classes that the node's devices are matched against.
	classesChanged
	factsChanged
)

// New returns a cache without nodes.
func New() *Cache {
	c := &Cache{
		sources:       map[string]model.Sources{},
		changed:       map[string]nodeChange{},
		dra:           newDRAObjects(),
		definitions:   newDefinitions(),
		grants:        map[model.MemberKey]*model.Grant{},
		endedGrants:   map[string][]endedGrant{},
		objects:       kubeobject.NewStore(),
		multiNodeKept: map[string][]model.KeptDevice{},
	}
	c.Writer = Writer{cache: c, publishes: true}
	c.published.Store(&Snapshot{Index: index.New()})
	c.publish()
	return c
}

// Snapshot returns the fleet as it was last published.
func (c *Cache) Snapshot() Snapshot { return *c.published.Load() }

// Sources returns what has been told about a node, whether or not the node is in the fleet.
// It includes changes that are not yet published.
func (c *Cache) Sources(name string) model.Sources {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sources[name]
}

// Names returns the name of every node that anything has been told about, in no order.
func (c *Cache) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.sources))
}

// NodesUntilFull returns how many more nodes could be added.
func (c *Cache) NodesUntilFull() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return MaxNodes - c.memberCount
}

// editSources changes what is known of one node. The change must not add the node to the fleet.
func (c *Cache) editSources(name string, edit func(*model.Sources)) {
	sources := c.sources[name]
	edit(&sources)
	c.setSources(name, sources, factsChanged)
}

// addSources is setSources for a change that may add the node to the fleet.
func (c *Cache) addSources(name string, sources model.Sources) error {
	joins := sources.Exists() && !c.sources[name].Exists()
	if joins && c.memberCount >= MaxNodes {
		return ErrFull
	}
	c.setSources(name, sources, factsChanged)
	return nil
}

func (c *Cache) setSources(name string, sources model.Sources, change nodeChange) {
	c.count(c.sources[name], -1)
	c.count(sources, 1)
	if sources.IsEmpty() {
		delete(c.sources, name)
	} else {
		c.sources[name] = sources
	}
	c.changed[name] = max(c.changed[name], change)
	c.latestSeen.Store(max(c.latestSeen.Load(), sources.LastSeen.UnixMicro()))
}

func (c *Cache) count(sources model.Sources, weight int) {
	switch {
	case sources.Exists():
		c.memberCount += weight
	case len(sources.SliceDevices) > 0:
		c.strayCount += weight
	}
}

func (c *Cache) markAllChanged() {
	for name := range c.sources {
		c.changed[name] = factsChanged
	}
}
