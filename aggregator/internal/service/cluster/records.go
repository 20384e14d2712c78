package cluster

import (
	"maps"
	"slices"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// records has the Kubernetes objects that history keeps beside the fleet, and the nodes that have changed.
type records struct {
	mu sync.Mutex
	// objects is keyed by node and then by the object's key. Objects without a node are under the empty name.
	objects map[string]map[string]history.Part
	nodeOf  map[string]string
	changed map[string]bool
}

func newRecords() records {
	return records{
		objects: map[string]map[string]history.Part{},
		nodeOf:  map[string]string{},
		changed: map[string]bool{},
	}
}

func (r *records) markChanged(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed[node] = true
}

// Record keeps an object in history. node is empty for an object without a node. A nil body ends the object. owner is
// nil unless the object is an allocation.
func (c *Cluster) Record(key, node string, body []byte, owner *history.Owner) {
	r := &c.records
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed[node] = true
	was, known := r.nodeOf[key]
	if known {
		delete(r.nodeOf, key)
		delete(r.objects[was], key)
		if len(r.objects[was]) == 0 {
			delete(r.objects, was)
		}
		r.changed[was] = true
	}
	if body == nil {
		return
	}
	if r.objects[node] == nil {
		r.objects[node] = map[string]history.Part{}
	}
	r.nodeOf[key] = node
	r.objects[node][key] = history.Part{Body: body, Owner: owner}
}

// TakeChangedNodes returns what history must record of each node that has changed since the last call. With all set, it
// returns every node.
func (c *Cluster) TakeChangedNodes(all bool) map[string]history.WatchedNode {
	var names []string
	if all {
		names = c.Fleet.Names()
	}
	nodes := map[string]history.WatchedNode{}
	c.records.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(c.records.changed))
	if all {
		names = slices.AppendSeq(names, maps.Keys(c.records.objects))
	}
	clear(c.records.changed)
	for _, name := range names {
		nodes[name] = history.WatchedNode{Objects: slices.Collect(maps.Values(c.records.objects[name]))}
	}
	c.records.mu.Unlock()
	for name, node := range nodes {
		node.Sources = c.Fleet.Sources(name)
		nodes[name] = node
	}
	return nodes
}
