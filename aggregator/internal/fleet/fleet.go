// Package fleet holds what is known of every node. Nodes are immutable and are
// replaced one at a time, so a View is consistent and costs nothing to take.
package fleet

import (
	"errors"
	"fmt"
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
//
// A change only notes what it touched. The next View works out what follows,
// so that a burst of changes to one node or pool costs one merge.
type Fleet struct {
	mu sync.Mutex
	// sources also has the pods and devices of nodes that are not in the fleet.
	sources         map[string]Sources
	members, strays int
	// changed is true for a node whose facts have changed, and false for one that was only heard from.
	changed map[string]bool
	journal journal

	nodes       *btree.Map[string, Row]
	dra         dra
	definitions definitions
	holds       btree.Map[string, *Hold]
	grants      map[MemberKey]*Grant
	generations btree.Map[string, int64]
	// endedGrants has the grants that have ended lately, by their pods' UIDs.
	endedGrants map[string][]endedGrant
	// farKeepers has, by node, what promises keep of the devices that several nodes reach.
	farKeepers map[string][]kept
	// antiAffinityNodes and tolerationPlugin are as in a View.
	antiAffinityNodes btree.Set[string]
	tolerationPlugin  pluginEvidence
	namespaceRules    btree.Map[string, string]
	// waiting is the pods without a node.
	waiting        btree.Map[string, *Pod]
	waitingJournal journal
	tally          tally
	// last is the latest view, and view is it while nothing has changed since.
	last View
	view atomic.Pointer[View]
	// latestSeen is an upper bound on every node's LastSeen, in Unix microseconds.
	latestSeen atomic.Int64
}

// edit runs a change under the lock.
func (f *Fleet) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.view.Store(nil)
}

// update replaces a node's sources with what change makes of them.
func (f *Fleet) update(name string, change func(*Sources) error) (err error) {
	f.edit(func() {
		sources := f.sources[name]
		if err = change(&sources); err == nil {
			err = f.put(name, sources, true)
		}
	})
	return err
}

func (f *Fleet) put(name string, s Sources, factsChanged bool) error {
	if f.sources == nil {
		f.sources, f.changed, f.farKeepers = map[string]Sources{}, map[string]bool{}, map[string][]kept{}
	}
	switch was := f.sources[name].Exists(); {
	case !was && s.Exists() && f.members >= MaxNodes:
		return ErrFull
	case !was && s.Exists():
		f.members++
	case was && !s.Exists():
		f.members--
	}
	f.strays += s.stray() - f.sources[name].stray()
	if f.sources[name] = s; s.isEmpty() {
		delete(f.sources, name)
	}
	f.changed[name] = f.changed[name] || factsChanged
	f.latestSeen.Store(max(f.latestSeen.Load(), s.LastSeen.UnixMicro()))
	return nil
}

// Room returns how many nodes could be added.
func (f *Fleet) Room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return MaxNodes - f.members
}

// AddCapture adds a report that never goes stale. Any exporter's report replaces it.
func (f *Fleet) AddCapture(r *Report) error {
	return f.update(r.Name, func(s *Sources) error {
		if s.Report != nil {
			return ErrTaken
		}
		s.Report = r
		s.reconcilePods()
		return nil
	})
}

// SetReport installs the report that the store holds under a generation,
// unless a later one is in place or the node was deleted.
func (f *Fleet) SetReport(r *Report, generation int64, seen time.Time) (err error) {
	f.edit(func() {
		s := f.sources[r.Name]
		if generation >= s.Generation && s.deleted.IsZero() {
			s.Report, s.Generation, s.LastSeen = r, generation, seen
			s.reconcilePods()
		}
		err = f.put(r.Name, s, true)
		f.resumeGrants(r.Name)
	})
	return err
}

// RewindGenerations lets the next stored report of each node replace the one in place, whatever its generation.
func (f *Fleet) RewindGenerations() {
	f.edit(func() {
		for name, s := range f.sources {
			if s.Generation > 1 {
				s.Generation = 1
				_ = f.put(name, s, false) // It adds no node, so it cannot fail.
			}
		}
	})
}

// Touch notes that an exporter was heard, and reports whether the node's
// report is of that generation.
func (f *Fleet) Touch(name string, generation int64, seen time.Time) (current bool) {
	f.edit(func() {
		s := f.sources[name]
		if current = s.Generation == generation && s.Report != nil; current {
			s.LastSeen = seen
			dropped := slices.ContainsFunc(s.Pods, (*Pod).Over) && s.reconcilePods()
			_ = f.put(name, s, dropped) // It adds no node, so it cannot fail.
		}
	})
	return current
}

// ResetLastSeen sets LastSeen to seen for each node that was last seen after limit. It takes no lock when there is
// no such node.
func (f *Fleet) ResetLastSeen(limit, seen time.Time) {
	if f.latestSeen.Load() <= limit.UnixMicro() {
		return
	}
	f.edit(func() {
		for name, s := range f.sources {
			if s.LastSeen.After(limit) {
				s.LastSeen = seen
				_ = f.put(name, s, false) // It adds no node, so it cannot fail.
			}
		}
		f.latestSeen.Store(limit.UnixMicro())
	})
}

// SetObject sets a node's Node object.
func (f *Fleet) SetObject(name string, object *Object) error {
	return f.update(name, func(s *Sources) error {
		s.NodeObject, s.deleted = object, time.Time{}
		return nil
	})
}

// DeleteNode takes a node out of the fleet, unless a capture keeps it there.
// Its exporter is not heard until it has a Node again, or ForgetDeleted.
func (f *Fleet) DeleteNode(name string, at time.Time) {
	_ = f.update(name, func(s *Sources) error { // It adds no node, so it cannot fail.
		s.NodeObject, s.deleted = nil, at
		s.dropReport()
		return nil
	})
}

// DropReport forgets what an exporter reported under a generation or before.
func (f *Fleet) DropReport(name string, generation int64) {
	_ = f.update(name, func(s *Sources) error { // It adds no node, so it cannot fail.
		if s.Generation <= generation {
			s.dropReport()
		}
		return nil
	})
}

func (s *Sources) dropReport() {
	if s.Generation > 0 {
		s.Report, s.LastSeen = nil, time.Time{}
		s.reconcilePods()
	}
}

// Sources returns what has been told about a node, whether or not it is in the fleet.
func (f *Fleet) Sources(name string) Sources {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sources[name]
}

// Deleted reports whether DeleteNode still holds for the node.
func (s Sources) Deleted() bool { return !s.deleted.IsZero() }

// ForgetDeleted ends DeleteNode for the nodes that were deleted before a time.
func (f *Fleet) ForgetDeleted(before time.Time) {
	f.edit(func() {
		for name, s := range f.sources {
			if s.Deleted() && s.deleted.Before(before) {
				s.deleted = time.Time{}
				_ = f.put(name, s, false) // It adds no node, so it cannot fail.
			}
		}
	})
}
