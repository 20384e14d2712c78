package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// WatchState is the state of one kind of object that is read from the Kubernetes API, or written to it.
type WatchState struct {
	Kind string
	// ObjectKind is the kind's name in package kubeobject. It is empty for other kinds.
	ObjectKind string
	// Optional is set when advice is sound without this kind.
	Optional bool
	// Synced is set once the fleet has had all objects of this kind.
	Synced bool
	// NotInstalled is set while the cluster lacks the CRD of ObjectKind.
	NotInstalled bool
	// Fault says why the kind is not being followed, Fix says what to do, and Since is when the fault began.
	Fault, Fix string
	Since      time.Time
}

// watchStates has the WatchState of each kind. It is safe for concurrent use, and is empty unless a cluster is watched.
type watchStates struct {
	mu   sync.RWMutex
	list []WatchState
}

// SetWatchState adds or replaces the state of a kind.
func (c *Cluster) SetWatchState(state WatchState) {
	switch {
	case state.ObjectKind == "" || !state.Synced:
	case state.NotInstalled:
		// Without its controller, it is unknown what becomes of a pod that names such an object.
		c.Fleet.SetCoverage(state.ObjectKind, kubeobject.FromFiles)
	case state.Fault == "":
		c.Fleet.SetCoverage(state.ObjectKind, kubeobject.Complete)
	default:
		c.Fleet.SetCoverage(state.ObjectKind, kubeobject.Outdated)
	}
	c.Fleet.Publish() // The kind's first list was a batch.
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	c.watches.list = slices.Clone(c.watches.list)
	i := slices.IndexFunc(c.watches.list, func(watch WatchState) bool { return watch.Kind == state.Kind })
	if i >= 0 {
		c.watches.list[i] = state
	} else {
		c.watches.list = append(c.watches.list, state)
	}
	c.Announce()
}

// WriterFor returns the writer for a kind's objects. Until the kind has been listed once, its changes are one batch,
// which SetWatchState publishes.
func (c *Cluster) WriterFor(kind string) cache.Writer {
	listing := slices.ContainsFunc(c.WatchStates(), func(state WatchState) bool { return state.Kind == kind && !state.Synced })
	if listing {
		return c.Fleet.Batch()
	}
	return c.Fleet.Writer
}

// WatchStates returns the state of each kind. The returned list never changes.
func (c *Cluster) WatchStates() []WatchState {
	c.watches.mu.RLock()
	defer c.watches.mu.RUnlock()
	return c.watches.list
}

// Watching reports whether a cluster is watched.
func (c *Cluster) Watching() bool { return len(c.WatchStates()) > 0 }

// Err returns the fault and its fix, or nil if the kind has no fault.
func (w WatchState) Err() error {
	if w.Fault == "" {
		return nil
	}
	return fmt.Errorf("%s of the Kubernetes API: %s; %s", w.Kind, w.Fault, w.Fix)
}

// CheckSynced refuses an answer that would rest on only part of the cluster.
func (c *Cluster) CheckSynced() error {
	var waiting error
	for _, watch := range c.WatchStates() {
		skipped := watch.Optional && watch.Fault != ""
		if watch.Synced || skipped {
			continue
		}
		if watch.Fault != "" {
			return service.Mark(service.ErrUnavailable, fmt.Errorf("the cluster has not been read yet: %w", watch.Err()))
		}
		waiting = cmp.Or(waiting, fmt.Errorf("the cluster's %s have not all been read yet; try again", watch.Kind))
	}
	return service.Mark(service.ErrUnavailable, waiting)
}

// lostWatchError says since when a kind of object has not been followed. It is comparable, so that it can be part of a doubt.
type lostWatchError struct {
	kind  string
	since time.Time
}

func (e lostWatchError) Error() string {
	return fmt.Sprintf("the cluster's %s have not been followed since %s", e.kind, e.since.UTC().Format(time.RFC3339))
}

// Lost says which of the cluster's objects are no longer followed. It is nil while all are.
func (c *Cluster) Lost() error {
	for _, watch := range c.WatchStates() {
		if watch.Fault != "" && !watch.Optional {
			return lostWatchError{kind: watch.Kind, since: watch.Since}
		}
	}
	return nil
}

// IsCurrent reports whether the watch is synced and connected. It is true if no cluster is watched.
func (c *Cluster) IsCurrent() bool { return c.CheckSynced() == nil && c.Lost() == nil }

// Ready fails while a kind that advice needs is not followed. It also returns the optional kinds that have a fault.
func (c *Cluster) Ready() (failingOptional []WatchState, _ error) {
	var faults []error
	for _, watch := range c.WatchStates() {
		switch {
		case watch.Fault != "" && watch.Optional:
			failingOptional = append(failingOptional, watch)
		case watch.Fault != "":
			faults = append(faults, watch.Err())
		case !watch.Synced:
			faults = append(faults, fmt.Errorf("the cluster's %s have not all been read yet", watch.Kind))
		}
	}
	return failingOptional, errors.Join(faults...)
}

// WatchFault returns the fault in the watch of a kind of package kubeobject, or nil.
func (c *Cluster) WatchFault(objectKind string) error {
	for _, watch := range c.WatchStates() {
		if watch.ObjectKind == objectKind {
			return watch.Err()
		}
	}
	return nil
}
