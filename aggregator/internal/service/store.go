package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store keeps what exporters report, what administrators define, holds, incidents and history.
type Store interface {
	Commit(context.Context, []history.Entry, history.Bounds) ([]model.Receipt, error)
	RetireNodes(ctx context.Context, generations map[string]int64, bounds history.Bounds) error
	RetireSilentNodes(ctx context.Context, names []string, before time.Time, bounds history.Bounds) error
	RetireNode(ctx context.Context, name string, bounds history.Bounds) (lastSeen time.Time, found bool, _ error)
	LastSeen(ctx context.Context, names []string, each func(model.Record)) error
	CorrectFutureLastSeen(ctx context.Context, names []string, bounds history.Bounds) error
	Changes(ctx context.Context, after model.Cursor, nodes model.NodeTaker) (model.Changes, error)

	Revise(ctx context.Context, next func(latest []*model.Definition) ([]*model.Definition, error)) error
	Revisions(context.Context, model.Ref) ([]*model.Definition, error)
	LoadDefinitions(ctx context.Context, at time.Time, each func(*model.Definition, error)) error

	TakeHold(ctx context.Context, plan *model.Plan, terms model.HoldRecord, seen func(scope string) int64) (*model.HoldRecord, error)
	Hold(ctx context.Context, id string) (*model.HoldRecord, error)
	HoldByKey(ctx context.Context, owner, key string) (*model.HoldRecord, error)
	Holds(ctx context.Context, filter *headroomv1.ListHoldsRequest, below int64, limit int) ([]*model.HoldRecord, error)
	RenewHold(ctx context.Context, id, caller string, ttl time.Duration) (*model.HoldRecord, error)
	ReleaseHold(ctx context.Context, id, caller string) (*model.HoldRecord, error)
	FinishMembers(ctx context.Context, done map[int64]map[int]string) error
	ExpireHolds(ctx context.Context, silences map[int64]time.Duration) error
	SaveGrants(context.Context, []*model.Grant) error
	SaveLostPlaces(context.Context, map[model.MemberKey]*model.LostPlace) error

	SaveIncidents(context.Context, []*headroomv1.Incident) error
	Incident(ctx context.Context, id int64) (*headroomv1.Incident, error)
	Incidents(ctx context.Context, filter *headroomv1.ListIncidentsRequest, below int64, limit int) ([]*headroomv1.Incident, error)
	Failures(ctx context.Context, namespace, name string, limit int) ([]*headroomv1.Incident, error)

	RecordCluster(ctx context.Context, parts map[string]history.Parts, whole bool, staleAfter time.Duration) (recorded bool, _ error)
	Earliest(context.Context) (time.Time, error)
	Intervals(ctx context.Context, start, end time.Time, only string, staleAfter time.Duration, each func(node string, intervals []*history.Interval) error) error
	Allocations(ctx context.Context, filter *headroomv1.ListAllocationsRequest, since, until time.Time, after history.Interval, limit int) ([]*history.Interval, error)

	DueHours(ctx context.Context, oldest time.Time, every time.Duration, labels []string) ([]time.Time, error)
	PendingHours(ctx context.Context, since, until time.Time) (int, error)
	Usage(ctx context.Context, hour time.Time) (map[string][]capacity.Usage, error)
	SaveRollups(ctx context.Context, hour time.Time, rows []capacity.Row) error
	Rollups(context.Context, capacity.Query) ([]capacity.Row, error)
	CountSeries(context.Context, capacity.Query) (int, error)
	RollupResources(context.Context) ([]string, error)
	RollupGroups(ctx context.Context, scope string) ([]string, error)

	Attend(ctx context.Context, changed func(), lead func(context.Context)) error

	Retention(context.Context) (*history.Retention, error)
	SaveSettings(context.Context, history.Settings) error
	CheckClock(ctx context.Context, now time.Time) (gap time.Duration, _ error)
	Expire(context.Context, *history.Retention) error
	Prune(context.Context, *history.Retention) error

	CheckWrite(context.Context) error
	CheckSpace(context.Context)
	RefusedWithin(time.Duration) error
	Ping(context.Context) error
}

// Restore loads what is stored, and has later changes committed to the store.
func (s *Service) Restore(ctx context.Context, store Store, log *slog.Logger) error {
	s.store = store
	s.chores.thoughts = make(chan func(context.Context), maxThoughts)
	s.following.turn = make(chan *follower, 1)
	s.commits = make(chan *Commit, maxQueued)
	s.committing = make(chan struct{}, 1)
	s.following.turn <- &follower{log: log}
	if err := s.saveChosenSettings(ctx, log); err != nil {
		return err
	}
	return s.catchUp(ctx)
}
