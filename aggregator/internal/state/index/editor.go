package index

import (
	"maps"
	"sync/atomic"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// lastVersion is the last Row.version that was given out, in any index.
var lastVersion atomic.Uint64

// Editor makes one index from another. It is not safe for concurrent use.
type Editor struct {
	next            *Index
	overlay         bool
	topologyChanged bool
}

// Next returns an editor for the index that follows this one in time. Only the cache's writer may call it.
func (x *Index) Next() *Editor {
	e := x.Overlay()
	e.overlay = false
	e.next.journal = x.journal
	return e
}

// Overlay returns an editor for a hypothetical fleet, such as one in a what-if question.
func (x *Index) Overlay() *Editor {
	x.copyMu.Lock()
	defer x.copyMu.Unlock()
	next := &Index{
		rows:              x.rows.Copy(),
		pods:              x.pods.Copy(),
		withUnknownLabels: x.withUnknownLabels.Copy(),
		inUse:             x.inUse,
		byLastSeen:        x.byLastSeen.Copy(),
		numbering:         x.numbering,
		labels:            x.labels,
		conditions:        x.conditions,
	}
	return &Editor{next: next, overlay: true}
}

// Set adds a node, or replaces the node of the same name.
func (e *Editor) Set(node *model.Node) {
	replaced := e.next.Row(node.Name)
	old := replaced.Node
	sameFacts := old != nil && old.Facts == node.Facts
	row := valuesOf(node)
	row.version = replaced.version
	if !sameFacts {
		row.version = lastVersion.Add(1)
	}
	e.next.rows.Set(node.Name, row)
	e.record(node.Name)
	e.moveLastSeen(node.Name, replaced.lastSeen, row.lastSeen)
	if old == nil {
		e.next.numbering = &numbering{}
	}
	if old == nil || !sameConditions(old, node) {
		e.next.conditions = &conditionSets{}
	}
	if sameFacts {
		return
	}
	if old == nil || old.Switches != node.Switches || !maps.Equal(old.Labels, node.Labels) {
		e.next.labels = &labelSets{}
		e.topologyChanged = true
	}
	if old == nil || replaced.inUse != row.inUse {
		e.next.inUse = &inUseSet{}
	}
	var oldPods []*model.Pod
	if old != nil {
		oldPods = old.Pods
	}
	e.replacePods(node.Name, oldPods, node.Pods)
}

// Delete removes the node of a name, if there is one.
func (e *Editor) Delete(name string) {
	row, found := e.next.rows.Delete(name)
	if !found {
		return
	}
	e.record(name)
	e.moveLastSeen(name, row.lastSeen, 0)
	e.replacePods(name, row.Node.Pods, nil)
	e.next.inUse = &inUseSet{}
	e.next.numbering = &numbering{}
	e.next.labels = &labelSets{}
	e.next.conditions = &conditionSets{}
	e.topologyChanged = true
}

// moveLastSeen changes when a node was last heard. A time of 0 means that no exporter reports the node.
func (e *Editor) moveLastSeen(name string, from, to int64) {
	if from == to {
		return
	}
	if from != 0 {
		e.next.byLastSeen.Delete(lastSeen{at: from, name: name})
	}
	if to != 0 {
		e.next.byLastSeen.Set(lastSeen{at: to, name: name})
	}
}

func (e *Editor) record(name string) {
	if !e.overlay {
		e.next.journal.Add(name)
	}
}

// TopologyChanged reports whether a node has come or gone, or has changed its labels or its switches.
func (e *Editor) TopologyChanged() bool { return e.topologyChanged }

// Done returns the edited index. The editor must not change it afterwards.
func (e *Editor) Done() *Index { return e.next }
