package aggregator

import (
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/api"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// These errors say what an aggregator cannot do until Serve gives it Postgres.
var (
	errNoHolds    = refusal("only a server keeps holds and incidents, and this answer comes from none")
	errNoHistory  = refusal("only a server keeps history, and this answer comes from one moment's files or cluster")
	errNoObjects  = refusal("only a server stores objects, and this answer comes from files")
	errNoDeletion = refusal("only a server can delete a node, and this answer comes from one moment's files or cluster")
)

func refusal(message string) error { return service.Mark(service.ErrRefused, errors.New(message)) }

// inProcessServices returns the services of an aggregator that has no Postgres.
func inProcessServices(c *cluster.Cluster) *api.Services {
	noHolds := noStore{errNoHolds}
	noHistory := noStore{errNoHistory}
	noDeletion := noStore{errNoDeletion}
	return &api.Services{
		Queries:     api.NewQueries(c),
		Definitions: definitions.New(time.Now, c.Fleet, noStore{errNoObjects}, unstoredDefinitions{c.Fleet}, noReplica{}, noFaults{}),
		Diagnosis:   diagnosis.New(c, noHolds, noFaults{}, diagnosis.NoPodsHint),
		Holds:       holds.New(c, noHolds, noReplica{}, noHolds, noHolds, holds.Quota{}),
		Incidents:   incidents.New(noHolds, noHolds),
		NodeRemover: nodes.NewRemover(time.Now, c, noDeletion, noReplica{}, noDeletion, noRetention{}),
		Past:        past.New(time.Now, c, noHistory, noHistory, noHistory, noRetention{}),
		Reports:     reports.New(time.Now, c, noHistory, noFaults{}, noRetention{}),
	}
}

// unstoredDefinitions lets a dry run compare its definitions with those that files gave the fleet.
type unstoredDefinitions struct{ fleet *cache.Cache }

func (u unstoredDefinitions) Revise(_ context.Context, next func([]*model.Definition) ([]*model.Definition, error)) error {
	_, err := next(u.fleet.Snapshot().Definitions)
	return err
}

// noReplica has no store to catch up with.
type noReplica struct{}

func (noReplica) CatchUp(context.Context) error { return nil }
func (noReplica) Reloads() int64                { return 0 }

// noFaults is the health of the store for the services that can give some answers without one.
type noFaults struct{}

func (noFaults) CheckStore() error { return nil }
func (noFaults) StoreFault() error { return nil }
func (noFaults) WriteFault() error { return nil }

// noRetention keeps no history.
type noRetention struct{}

func (noRetention) Bounds() history.Bounds { return history.Bounds{} }
func (noRetention) GroupLabels() []string  { return DefaultGroupLabels() }

// noStore refuses with its error. The one exception is Failures, so that the cluster's own pods can be explained.
type noStore struct{ err error }

func (noStore) Failures(context.Context, string, string, int) ([]*incidents.Incident, error) {
	return nil, nil
}

func (s noStore) CheckStore() error {
	return s.err
}

func (s noStore) AnyHoldTaken(context.Context) (bool, error) {
	return false, s.err
}

func (s noStore) ExpireDue(context.Context) error {
	return s.err
}

func (s noStore) TakeHold(context.Context, holds.Proposal, func(string) int64) (*holds.Record, error) {
	return nil, s.err
}

func (s noStore) Hold(context.Context, string) (*holds.Record, error) {
	return nil, s.err
}

func (s noStore) HoldByKey(context.Context, string, string) (*holds.Record, error) {
	return nil, s.err
}

func (s noStore) Holds(context.Context, holds.Filter, int64, int) ([]*holds.Record, error) {
	return nil, s.err
}

func (s noStore) RenewHold(context.Context, string, string, time.Duration) (*holds.Record, error) {
	return nil, s.err
}

func (s noStore) ReleaseHold(context.Context, string, string) (*holds.Record, error) {
	return nil, s.err
}

func (s noStore) Incident(context.Context, int64) (*incidents.Incident, error) {
	return nil, s.err
}

func (s noStore) Incidents(context.Context, incidents.Filter, int64, int) ([]*incidents.Incident, error) {
	return nil, s.err
}

func (s noStore) Revise(context.Context, func([]*model.Definition) ([]*model.Definition, error)) error {
	return s.err
}

func (s noStore) Revisions(context.Context, model.Ref) ([]*model.Definition, error) {
	return nil, s.err
}

func (s noStore) LoadDefinitions(context.Context, time.Time, func(*model.Definition, error)) error {
	return s.err
}

func (s noStore) RetireNode(context.Context, string, history.Bounds) (time.Time, bool, error) {
	return time.Time{}, false, s.err
}

func (s noStore) Earliest(context.Context) (time.Time, error) {
	return time.Time{}, s.err
}

func (s noStore) Replay(context.Context, history.Replay, time.Duration, cache.Writer) error {
	return s.err
}

func (s noStore) Allocations(context.Context, history.AllocationQuery) ([]*history.Interval, error) {
	return nil, s.err
}

func (s noStore) DevicesNamed(context.Context, history.AllocationQuery) ([]history.DeviceRef, error) {
	return nil, s.err
}

func (s noStore) Coverage(context.Context, history.CoverageQuery) (history.Coverage, error) {
	return history.Coverage{}, s.err
}

func (s noStore) PendingHours(context.Context, time.Time, time.Time) (int, error) {
	return 0, s.err
}

func (s noStore) Rollups(context.Context, capacity.Query) ([]capacity.Row, error) {
	return nil, s.err
}

func (s noStore) Hours(context.Context, time.Time, time.Time, int) (capacity.Hours, []capacity.OwnerHours, int, error) {
	return capacity.Hours{}, nil, 0, s.err
}

func (s noStore) CountSeries(context.Context, capacity.Query) (int, error) {
	return 0, s.err
}

func (s noStore) RollupResources(context.Context) ([]string, error) {
	return nil, s.err
}

func (s noStore) RollupGroups(context.Context, string) ([]string, error) {
	return nil, s.err
}

func (s noStore) DemandKeys(context.Context, capacity.Query) ([]capacity.Key, error) {
	return nil, s.err
}

func (s noStore) DemandRollups(context.Context, capacity.Query) ([]capacity.DemandRow, error) {
	return nil, s.err
}
