package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Feed is the state of one kind of object that is read from the Kubernetes API, or written to it.
type Feed struct {
	Kind string
	// Optional is set when advice is sound without it.
	Optional bool
	// Synced is set once the fleet has had all of its objects.
	Synced bool
	// Fault is why it is not being followed, Fix what to do, and Since when that began.
	Fault, Fix string
	Since      time.Time
}

// feeds is safe for concurrent use. It is empty unless a cluster is watched.
type feeds struct {
	mu   sync.RWMutex
	list []Feed
}

// SetFeed adds or replaces the state of a kind.
func (s *Service) SetFeed(feed Feed) {
	s.Fleet.Publish() // The kind's first list was a batch.
	s.feeds.mu.Lock()
	defer s.feeds.mu.Unlock()
	s.feeds.list = slices.Clone(s.feeds.list)
	if i := slices.IndexFunc(s.feeds.list, func(f Feed) bool { return f.Kind == feed.Kind }); i >= 0 {
		s.feeds.list[i] = feed
	} else {
		s.feeds.list = append(s.feeds.list, feed)
	}
	s.changes.announce()
}

// WriterFor returns the writer for a kind's objects. Until the kind has been listed once, its changes are one batch, which SetFeed publishes.
func (s *Service) WriterFor(kind string) cache.Writer {
	listing := slices.ContainsFunc(s.Feeds(), func(feed Feed) bool { return feed.Kind == kind && !feed.Synced })
	if listing {
		return s.Fleet.Batch()
	}
	return s.Fleet.Writer
}

// Feeds returns a list that never changes.
func (s *Service) Feeds() []Feed {
	s.feeds.mu.RLock()
	defer s.feeds.mu.RUnlock()
	return s.feeds.list
}

// Watching reports whether a cluster is.
func (s *Service) Watching() bool { return len(s.Feeds()) > 0 }

// Trouble is the fault and its fix, in a line.
func (f Feed) Trouble() string {
	return fmt.Sprintf("%s of the Kubernetes API: %s; %s", f.Kind, f.Fault, f.Fix)
}

// checkSynced refuses an answer that would rest on part of the cluster.
func (s *Service) checkSynced() error {
	var waiting error
	for _, f := range s.Feeds() {
		switch {
		case f.Synced || f.Optional && f.Fault != "":
		case f.Fault != "":
			return Mark(ErrUnavailable, errors.New("the cluster has not been read yet: "+f.Trouble()))
		default:
			waiting = cmp.Or(waiting, fmt.Errorf("the cluster's %s have not all been read yet; try again", f.Kind))
		}
	}
	return Mark(ErrUnavailable, waiting)
}

// lost says which of the cluster's objects are no longer followed, if any.
func (s *Service) lost() string {
	for _, f := range s.Feeds() {
		if f.Fault != "" && !f.Optional {
			return fmt.Sprintf("the cluster's %s have not been followed since %s", f.Kind, f.Since.UTC().Format(time.RFC3339))
		}
	}
	return ""
}

func (s *Service) feedProblems() (problems []*headroomv1.Problem) {
	for _, f := range s.Feeds() {
		if f.Fault != "" {
			problems = append(problems, &headroomv1.Problem{Kind: headroomv1.ProblemKind_PROBLEM_KIND_KUBERNETES_API, Message: f.Kind + ": " + f.Fault, Fix: f.Fix})
		}
	}
	return problems
}

// DeleteNode takes a node out of the fleet, since its cluster no longer has it.
func (s *Service) DeleteNode(name string) {
	if generation := s.Fleet.Sources(name).Generation; generation > 0 {
		s.chores.retire(name, generation)
	}
	s.Fleet.DeleteNode(name, time.Now())
	s.records.change(name, nil)
}
