package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// records is what history needs of the cluster beside the fleet. The zero value is ready.
type records struct {
	mu sync.Mutex
	// objects is by node, or none, and then by a key.
	objects map[string]map[string]history.Part
	nodeOf  map[string]string
	changed map[string]bool
}

func (r *records) change(node string, edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.objects = map[string]map[string]history.Part{}
		r.nodeOf = map[string]string{}
		r.changed = map[string]bool{}
	}
	r.changed[node] = true
	if edit != nil {
		edit()
	}
}

// SetNode sets the Node of a watched cluster.
func (s *Service) SetNode(w cache.Writer, name string, object *model.Object) error {
	defer s.records.change(name, nil)
	return w.SetObject(name, object)
}

// Record keeps in history an object of a node, or of none. No body ends it. owner is nil unless it is an allocation.
func (s *Service) Record(key, node string, body []byte, owner *history.Owner) {
	r := &s.records
	r.change(node, func() {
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
	})
}

// recording is one leader's.
type recording struct {
	*Service
	// whole is set when the store may differ on any node.
	whole bool
	last  time.Time
}

func (r *recording) record(ctx context.Context) error {
	if !r.Watching() && !r.whole || r.checkSynced() != nil || r.lost() != "" {
		return nil
	}
	parts := r.changedParts()
	if len(parts) == 0 && !r.whole && time.Since(r.last) < r.staleAfter/4 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxWorkTime)
	defer cancel()
	recorded, err := r.store.RecordCluster(ctx, parts, r.whole, r.staleAfter)
	r.whole = !recorded
	r.last = time.Now()
	return err
}

func (r *recording) changedParts() map[string]history.Parts {
	var names []string
	if r.whole {
		names = r.Fleet.Names()
	}
	parts := map[string]history.Parts{}
	r.records.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(r.records.changed))
	if r.whole {
		names = slices.AppendSeq(names, maps.Keys(r.records.objects))
	}
	clear(r.records.changed)
	for _, name := range names {
		var own history.Parts
		for _, object := range r.records.objects[name] {
			own.Add(history.Object, object.Body, object.Owner)
		}
		parts[name] = own
	}
	r.records.mu.Unlock()
	for name, own := range parts {
		own.AddCluster(r.Fleet.Sources(name))
		parts[name] = own
	}
	return parts
}
