// Package past answers from history: it rebuilds the fleet of an earlier time, and lists allocations and changes. It
// also records the watched cluster.
package past

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// clockSlack is how far ahead a caller's now may be.
const clockSlack = time.Minute

// Store has the history of the fleet.
type Store interface {
	Earliest(context.Context) (time.Time, error)
	LoadDefinitions(ctx context.Context, at time.Time, each func(*model.Definition, error)) error
	Intervals(ctx context.Context, start, end time.Time, only string, staleAfter time.Duration,
		each func(node string, intervals []*history.Interval) error) error
	Allocations(ctx context.Context, filter *headroomv1.ListAllocationsRequest, since, until time.Time,
		after history.Interval, limit int) ([]*history.Interval, error)
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Retention says how far back history is kept.
type Retention interface {
	Bounds() history.Bounds
}

// Service is safe for concurrent use.
type Service struct {
	now        func() time.Time
	cluster    *cluster.Cluster
	store      Store
	health     Health
	retention  Retention
	readObject history.ObjectReader
}

// New returns a service for the history of a cluster. readObject reads the Kubernetes objects that history has stored.
func New(now func() time.Time, c *cluster.Cluster, store Store, health Health, retention Retention, readObject history.ObjectReader) *Service {
	return &Service{
		now:        now,
		cluster:    c,
		store:      store,
		health:     health,
		retention:  retention,
		readObject: readObject,
	}
}

// detailTime parses a field as a time for which the fleet can be rebuilt.
func (s *Service) detailTime(ctx context.Context, field, text string) (time.Time, error) {
	now := s.now().Truncate(time.Microsecond)
	t, err := input.Time(field, text, now, now)
	err = cmp.Or(err, s.health.CheckStore())
	switch {
	case err != nil:
		return t, err
	case t.After(now.Add(clockSlack)):
		return t, service.Mark(service.ErrInvalid, fmt.Errorf("%s: %s has not come yet", field, input.Stamp(t)))
	case t.After(now):
		t = now
	}
	earliest, err := s.store.Earliest(ctx)
	switch oldest := s.retention.Bounds().Oldest; {
	case err != nil:
		return t, service.Mark(service.ErrUnavailable, err)
	case earliest.IsZero():
		return t, service.Mark(service.ErrRefused, errors.New("there is no history yet: it comes from exporters and a watched cluster, not from captures"))
	case t.Before(oldest) && earliest.Before(oldest):
		return t, service.Mark(service.ErrRefused, fmt.Errorf("%s: detail is kept only from %s on; series and reports reach further", field, input.Stamp(oldest.Add(time.Second))))
	case t.Before(earliest):
		return t, service.Mark(service.ErrRefused, fmt.Errorf("%s: history begins at %s", field, input.Stamp(earliest.Add(time.Second-time.Microsecond))))
	}
	return t, nil
}

// At returns the cluster as it stood at a time, with its clock stopped there. Unless only is empty, the cluster has
// only the node of that name.
func (s *Service) At(ctx context.Context, text, only string) (*cluster.Cluster, error) {
	t, err := s.detailTime(ctx, "at", text)
	err = cmp.Or(err, input.CheckText("name", only))
	if err != nil {
		return nil, err
	}
	return s.Replay(ctx, only, history.Replay{Start: t, End: t})
}

// Replay runs r on a new fleet and the stored history, and returns the cluster as it stood at r's end.
func (s *Service) Replay(ctx context.Context, only string, r history.Replay) (*cluster.Cluster, error) {
	then := cluster.New(func() time.Time { return r.End }, s.cluster.StaleAfter())
	batch := then.Fleet.Batch()
	defer batch.Publish()
	err := s.store.LoadDefinitions(ctx, r.End, func(d *model.Definition, unreadable error) {
		if unreadable == nil {
			batch.Define(d)
		}
	})
	// Files have no history, and stand for all time.
	for _, d := range s.cluster.Fleet.Snapshot().Definitions {
		if d.Source == model.SourceFile && err == nil {
			_, err = s.readObject(d.Manifest, batch)
		}
	}
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	r.Bounds = s.retention.Bounds()
	r.Fleet = batch
	r.ReadObject = s.readObject
	var unreadable error
	err = s.store.Intervals(ctx, r.Start, r.End, only, s.cluster.StaleAfter(), func(node string, intervals []*history.Interval) error {
		unreadable = r.Node(node, intervals)
		return unreadable
	})
	if err != nil {
		return nil, cmp.Or(unreadable, service.Mark(service.ErrUnavailable, err))
	}
	if slices.ContainsFunc(then.Fleet.Names(), func(name string) bool { return then.Fleet.Sources(name).NodeObject != nil }) {
		then.SetFeed(cluster.Feed{Kind: "Nodes", Synced: true})
	}
	return then, nil
}
