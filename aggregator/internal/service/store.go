package service

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store keeps what exporters report, what administrators define, holds and incidents.
type Store interface {
	SaveSnapshot(context.Context, fleet.Record) (fleet.Receipt, error)
	Heartbeat(ctx context.Context, name string, at fleet.Position, seen time.Time) (fleet.Receipt, error)
	RetireNodes(ctx context.Context, generations map[string]int64) error
	Changes(ctx context.Context, cursor string, nodes fleet.NodeTaker) (fleet.Changes, error)

	Revise(ctx context.Context, next func(latest []*fleet.Definition) ([]*fleet.Definition, error)) error
	Revisions(context.Context, fleet.Ref) ([]*fleet.Definition, error)
	LoadDefinitions(ctx context.Context, each func(*fleet.Definition, error)) error

	TakeHold(ctx context.Context, plan *fleet.Plan, terms fleet.HoldRecord, seen func(scope string) int64) (*fleet.HoldRecord, error)
	Hold(ctx context.Context, id string) (*fleet.HoldRecord, error)
	HoldByKey(ctx context.Context, owner, key string) (*fleet.HoldRecord, error)
	Holds(ctx context.Context, filter *headroomv1.ListHoldsRequest, below int64, limit int) ([]*fleet.HoldRecord, error)
	RenewHold(ctx context.Context, id string, ttl time.Duration) (*fleet.HoldRecord, error)
	ReleaseHold(ctx context.Context, id string) (*fleet.HoldRecord, error)
	FinishMembers(ctx context.Context, done map[int64]map[int]string) error
	ExpireHolds(context.Context) error

	SaveIncidents(context.Context, []*headroomv1.Incident) error
	Incident(ctx context.Context, id int64) (*headroomv1.Incident, error)
	Incidents(ctx context.Context, filter *headroomv1.ListIncidentsRequest, below int64, limit int) ([]*headroomv1.Incident, error)
	Failures(ctx context.Context, namespace, name string, limit int) ([]*headroomv1.Incident, error)

	Prune(context.Context, fleet.Retention) error
	Ping(context.Context) error
}

// Restore loads what is stored, and has later changes committed to the store.
func (s *Service) Restore(ctx context.Context, store Store, log *slog.Logger) error {
	s.store, s.chores.thoughts, s.following.turn = store, make(chan func(context.Context), maxThoughts), make(chan *follower, 1)
	s.following.turn <- &follower{log: log}
	err := store.LoadDefinitions(ctx, func(d *fleet.Definition, err error) {
		if err != nil {
			log.Error("leaving out a stored object that this release cannot read", "object", d.Ref, "error", err)
			return
		}
		s.Fleet.Define(d)
	})
	return cmp.Or(err, s.catchUp(ctx))
}
