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
	if was, known := r.nodeOf[key]; known {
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

// TakeChangedParts returns what history must record of each node that has changed since the last call. With all set, it
// returns every node.
func (c *Cluster) TakeChangedParts(all bool) map[string]history.Parts {
	var names []string
	if all {
		names = c.Fleet.Names()
	}
	parts := map[string]history.Parts{}
	c.records.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(c.records.changed))
	if all {
		names = slices.AppendSeq(names, maps.Keys(c.records.objects))
	}
	clear(c.records.changed)
	for _, name := range names {
		var own history.Parts
		for _, object := range c.records.objects[name] {
			own.Add(history.Object, object.Body, object.Owner)
		}
		parts[name] = own
	}
	c.records.mu.Unlock()
	for name, own := range parts {
		own.AddCluster(c.Fleet.Sources(name))
		parts[name] = own
	}
	return parts
}
