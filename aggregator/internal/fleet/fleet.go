// Package fleet holds what is known of every node. Nodes are immutable and are
// replaced one at a time, so a View is consistent and costs nothing to take.
package fleet

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"
)

// MaxNodes is the largest fleet.
const MaxNodes = 100_000

// ErrFull refuses a node past MaxNodes.
var ErrFull = fmt.Errorf("the fleet is at its limit of %d nodes", MaxNodes)

// ErrTaken refuses a second capture of one name.
var ErrTaken = errors.New("the fleet already has a node of this name")

// Fleet is safe for concurrent use. The zero value is empty.
type Fleet struct {
	mu    sync.Mutex
	nodes btree.Map[string, *Node]
	// homeless is the pods bound to nodes that are not in the fleet, by node.
	homeless map[string][]*Pod
	// view is nil after a change, so that a burst of them shares one copy.
	view atomic.Pointer[btree.Map[string, *Node]]
}

// View is the fleet at one moment.
type View struct{ nodes *btree.Map[string, *Node] }

// View returns the fleet as it stands.
func (f *Fleet) View() View {
	if nodes := f.view.Load(); nodes != nil {
		return View{nodes}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	nodes := f.nodes.Copy() // The tree is copied on write, a path at a time.
	f.view.Store(nodes)
	return View{nodes}
}

// Len returns the number of nodes.
func (v View) Len() int { return v.nodes.Len() }

// Get returns a node, or nil.
func (v View) Get(name string) *Node {
	n, _ := v.nodes.Get(name)
	return n
}

// From yields the nodes from a name on, in order of name.
func (v View) From(name string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		v.nodes.Ascend(name, func(_ string, n *Node) bool { return yield(n) })
	}
}

// update replaces a node with what change makes of its sources.
func (f *Fleet) update(name string, change func(*Sources) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	sources := Sources{Pods: f.homeless[name]}
	old, known := f.nodes.Get(name)
	if known {
		sources = old.Sources
	}
	if err := change(&sources); err != nil {
		return err
	}
	exists := sources.Report != nil || sources.Object != nil
	if exists && !known && f.nodes.Len() >= MaxNodes {
		return ErrFull
	}
	delete(f.homeless, name)
	if exists {
		f.nodes.Set(name, newNode(name, sources, old))
	} else {
		f.nodes.Delete(name)
		f.keepHomeless(name, sources.Pods)
	}
	f.view.Store(nil)
	return nil
}

func (f *Fleet) keepHomeless(node string, pods []*Pod) {
	if len(pods) == 0 {
		return
	}
	if f.homeless == nil {
		f.homeless = map[string][]*Pod{}
	}
	f.homeless[node] = pods
}

// AddCapture adds a report that never goes stale. Any exporter's report replaces it.
func (f *Fleet) AddCapture(r *Report) error {
	return f.update(r.Name, func(s *Sources) error {
		if s.Report != nil {
			return ErrTaken
		}
		s.Report = r
		return nil
	})
}

// SetReport installs the report that the store holds under a generation,
// unless a later one is in place.
func (f *Fleet) SetReport(r *Report, generation int64, seen time.Time) error {
	return f.update(r.Name, func(s *Sources) error {
		if generation >= s.Generation {
			s.Report, s.Generation, s.LastSeen = r, generation, seen
		}
		return nil
	})
}

// Touch notes that an exporter was heard, and reports whether the node's
// report is of that generation.
func (f *Fleet) Touch(name string, generation int64, seen time.Time) (current bool) {
	_ = f.update(name, func(s *Sources) error { // It adds no node, so it cannot fail.
		if current = s.Generation == generation; current {
			s.LastSeen = seen
		}
		return nil
	})
	return current
}

// SetObject sets or, with nil, removes a node's Node object.
func (f *Fleet) SetObject(name string, object *Object) error {
	return f.update(name, func(s *Sources) error {
		s.Object = object
		return nil
	})
}

// SetPod adds or replaces a pod that is bound to a node.
func (f *Fleet) SetPod(node string, pod *Pod) { f.replacePod(node, pod.Name, pod) }

// RemovePod forgets a pod, named as NAMESPACE/NAME.
func (f *Fleet) RemovePod(node, name string) { f.replacePod(node, name) }

func (f *Fleet) replacePod(node, name string, with ...*Pod) {
	_ = f.update(node, func(s *Sources) error { // It adds no node, so it cannot fail.
		s.Pods = append(slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return p.Name == name }), with...)
		return nil
	})
}
