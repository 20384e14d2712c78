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
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// ClockSlack is how far ahead of the aggregator's clock a caller's clock may be.
const ClockSlack = time.Minute

// Store has the history of the fleet.
type Store interface {
	Earliest(context.Context) (time.Time, error)
	LoadDefinitions(ctx context.Context, at time.Time, each func(*model.Definition, error)) error
	Allocations(context.Context, history.AllocationQuery) ([]*history.Interval, error)
	DevicesNamed(context.Context, history.AllocationQuery) ([]history.DeviceRef, error)
	Coverage(context.Context, history.CoverageQuery) (history.Coverage, error)
	AnyHoldTaken(context.Context) (bool, error)
}

// Replayer applies a period of the stored history to a fleet.
type Replayer interface {
	Replay(ctx context.Context, request history.Replay, staleAfter time.Duration, into cache.Writer) error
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
	now       func() time.Time
	cluster   *cluster.Cluster
	store     Store
	replayer  Replayer
	health    Health
	retention Retention
}

// New returns a service for the history of a cluster.
func New(now func() time.Time, c *cluster.Cluster, store Store, replayer Replayer, health Health, retention Retention) *Service {
	return &Service{
		now:       now,
		cluster:   c,
		store:     store,
		replayer:  replayer,
		health:    health,
		retention: retention,
	}
}

// beforeHistoryError says that the time in a field lies before history begins.
type beforeHistoryError struct {
	field  string
	begins time.Time
}

func (e *beforeHistoryError) Error() string {
	return fmt.Sprintf("%s: history begins at %s, and nothing is known before then", e.field, input.StampRoundedUp(e.begins))
}

// detailTime parses a field as a time for which the fleet can be rebuilt.
func (s *Service) detailTime(ctx context.Context, field, text string) (time.Time, error) {
	now := s.now().Truncate(time.Microsecond)
	t, err := input.Time(field, text, now, now)
	err = cmp.Or(err, s.health.CheckStore(), s.checkHasCome(field, t))
	if err != nil {
		return t, err
	}
	if t.After(now) {
		t = now
	}
	earliest, err := s.store.Earliest(ctx)
	if err != nil {
		return t, service.Mark(service.ErrUnavailable, err)
	}
	oldest := s.retention.Bounds().Oldest
	switch {
	case earliest.IsZero():
		err = errors.New("there is no history yet: it comes from exporters and a watched cluster, not from captures")
	case t.Before(oldest) && earliest.Before(oldest):
		err = fmt.Errorf("%s: detail is kept only from %s on; series and reports reach further", field, input.Stamp(oldest.Add(time.Second)))
	case t.Before(earliest):
		err = &beforeHistoryError{field: field, begins: earliest}
	}
	return t, service.Mark(service.ErrRefused, err)
}

// checkHasCome refuses a time in the future.
func (s *Service) checkHasCome(field string, t time.Time) error {
	if t.After(s.now().Add(ClockSlack)) {
		return service.Mark(service.ErrInvalid, fmt.Errorf("%s: %s has not come yet", field, input.Stamp(t)))
	}
	return nil
}

// checkPeriod refuses a period that ends before it begins.
func checkPeriod(since, until time.Time) error {
	if until.Before(since) {
		return service.Mark(service.ErrInvalid, fmt.Errorf("since: %s is after until, %s", input.Stamp(since), input.Stamp(until)))
	}
	return nil
}

// At returns the cluster as it stood at a time, with its clock stopped there, and warnings of what that cluster lacks.
// Unless only is empty, the cluster has only the node of that name.
func (s *Service) At(ctx context.Context, text, only string) (*cluster.Cluster, []Warning, error) {
	t, err := s.detailTime(ctx, "at", text)
	err = cmp.Or(err, input.CheckText("name", only))
	if err != nil {
		return nil, nil, err
	}
	then, err := s.Replay(ctx, history.Replay{Node: only, Start: t, End: t})
	if err != nil {
		return nil, nil, err
	}
	if then.Fleet.Snapshot().Len() == 0 {
		if err := s.checkAnyKnownAt(ctx, t); err != nil {
			return nil, nil, err
		}
	}

	var warnings []Warning
	if s.cluster.Watching() && !then.Watching() && only == "" {
		warnings = append(warnings, NotWatched{})
	}
	usesHolds, err := s.store.AnyHoldTaken(ctx)
	if usesHolds {
		warnings = append(warnings, HoldsNotCounted{})
	}
	return then, warnings, service.Mark(service.ErrUnavailable, err)
}

// checkAnyKnownAt refuses a time that lies in a gap of history, at which the fleet would seem to have had no nodes.
func (s *Service) checkAnyKnownAt(ctx context.Context, t time.Time) error {
	coverage, err := s.store.Coverage(ctx, history.CoverageQuery{Since: t, Until: t, StaleAfter: s.cluster.StaleAfter()})
	if err != nil {
		return service.Mark(service.ErrUnavailable, err)
	}
	if !coverage.AnyKnown {
		return service.Mark(service.ErrRefused, fmt.Errorf("at: history has no reports at %s, so nothing is known for that time", input.Stamp(t)))
	}
	return nil
}

// Replay applies a period of history to a new fleet, and returns the cluster as it stood at the period's end.
func (s *Service) Replay(ctx context.Context, request history.Replay) (*cluster.Cluster, error) {
	then := cluster.New(func() time.Time { return request.End }, s.cluster.StaleAfter())
	batch := then.Fleet.Batch()
	defer batch.Publish()
	if err := s.loadDefinitions(ctx, request.End, batch); err != nil {
		return nil, err
	}
	if err := s.replayer.Replay(ctx, request, s.cluster.StaleAfter(), batch); err != nil {
		return nil, err
	}
	hasNodeObject := func(name string) bool { return then.Fleet.Sources(name).NodeObject != nil }
	if slices.ContainsFunc(then.Fleet.Names(), hasNodeObject) {
		then.SetWatchState(cluster.WatchState{Kind: "Nodes", Synced: true})
	}
	return then, nil
}

// loadDefinitions gives a fleet the classes, pools and topologies that were defined at a time.
func (s *Service) loadDefinitions(ctx context.Context, at time.Time, into cache.Writer) error {
	err := s.store.LoadDefinitions(ctx, at, func(definition *model.Definition, unreadable error) {
		if unreadable == nil {
			into.Define(definition)
		}
	})
	if err != nil {
		return service.Mark(service.ErrUnavailable, err)
	}
	// Files have no history, so their definitions stand for all time, as if the watched cluster had always had them.
	for _, definition := range s.cluster.Fleet.Snapshot().Definitions {
		if definition.Source == model.SourceFile {
			recorded := *definition
			recorded.Source = model.SourceKubernetes
			into.Define(&recorded)
		}
	}
	return nil
}
