package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Feed is the state of one kind of object that is read from the Kubernetes API, or written to it.
type Feed struct {
	Kind string
	// Optional is set when advice is sound without this kind.
	Optional bool
	// Synced is set once the fleet has had all objects of this kind.
	Synced bool
	// Fault says why the kind is not being followed, Fix says what to do, and Since is when the fault began.
	Fault, Fix string
	Since      time.Time
}

// watchStates has the Feed of each kind. It is safe for concurrent use, and is empty unless a cluster is watched.
type watchStates struct {
	mu   sync.RWMutex
	list []Feed
}

// SetFeed adds or replaces the state of a kind.
func (c *Cluster) SetFeed(feed Feed) {
	c.Fleet.Publish() // The kind's first list was a batch.
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	c.watches.list = slices.Clone(c.watches.list)
	if i := slices.IndexFunc(c.watches.list, func(f Feed) bool { return f.Kind == feed.Kind }); i >= 0 {
		c.watches.list[i] = feed
	} else {
		c.watches.list = append(c.watches.list, feed)
	}
	c.Announce()
}

// WriterFor returns the writer for a kind's objects. Until the kind has been listed once, its changes are one batch,
// which SetFeed publishes.
func (c *Cluster) WriterFor(kind string) cache.Writer {
	listing := slices.ContainsFunc(c.Feeds(), func(feed Feed) bool { return feed.Kind == kind && !feed.Synced })
	if listing {
		return c.Fleet.Batch()
	}
	return c.Fleet.Writer
}

// Feeds returns the state of each kind. The returned list never changes.
func (c *Cluster) Feeds() []Feed {
	c.watches.mu.RLock()
	defer c.watches.mu.RUnlock()
	return c.watches.list
}

// Watching reports whether a cluster is watched.
func (c *Cluster) Watching() bool { return len(c.Feeds()) > 0 }

// Trouble returns the fault and its fix in one line.
func (f Feed) Trouble() string {
	return fmt.Sprintf("%s of the Kubernetes API: %s; %s", f.Kind, f.Fault, f.Fix)
}

// CheckSynced refuses an answer that would rest on only part of the cluster.
func (c *Cluster) CheckSynced() error {
	var waiting error
	for _, f := range c.Feeds() {
		switch {
		case f.Synced || f.Optional && f.Fault != "":
		case f.Fault != "":
			return service.Mark(service.ErrUnavailable, errors.New("the cluster has not been read yet: "+f.Trouble()))
		default:
			waiting = cmp.Or(waiting, fmt.Errorf("the cluster's %s have not all been read yet; try again", f.Kind))
		}
	}
	return service.Mark(service.ErrUnavailable, waiting)
}

// Lost says which of the cluster's objects are no longer followed. It is empty while all are.
func (c *Cluster) Lost() string {
	for _, f := range c.Feeds() {
		if f.Fault != "" && !f.Optional {
			return fmt.Sprintf("the cluster's %s have not been followed since %s", f.Kind, f.Since.UTC().Format(time.RFC3339))
		}
	}
	return ""
}

// IsCurrent reports whether the watch is synced and connected. It is true if no cluster is watched.
func (c *Cluster) IsCurrent() bool { return c.CheckSynced() == nil && c.Lost() == "" }

// Ready fails while a kind that advice needs is not followed. The warnings name the optional kinds that have a fault.
func (c *Cluster) Ready() (warnings []string, _ error) {
	var faults []error
	for _, f := range c.Feeds() {
		switch {
		case f.Fault != "" && f.Optional:
			warnings = append(warnings, f.Trouble())
		case f.Fault != "":
			faults = append(faults, errors.New(f.Trouble()))
		case !f.Synced:
			faults = append(faults, fmt.Errorf("the cluster's %s have not all been read yet", f.Kind))
		}
	}
	return warnings, errors.Join(faults...)
}

// Problems returns one problem for each kind that has a fault.
func (c *Cluster) Problems() (problems []*headroomv1.Problem) {
	for _, f := range c.Feeds() {
		if f.Fault != "" {
			problems = append(problems, &headroomv1.Problem{
				Kind:    headroomv1.ProblemKind_PROBLEM_KIND_KUBERNETES_API,
				Message: f.Kind + ": " + f.Fault,
				Fix:     f.Fix,
			})
		}
	}
	return problems
}
