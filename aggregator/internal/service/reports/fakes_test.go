package reports_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

const blockLabel = "network.topology.kubernetes.io/block"

var errAway = errors.New("the database is away")

// fakeStore is the store, its health and its retention. It sums hourly rows into steps as Postgres does.
type fakeStore struct {
	hourly  []capacity.Row
	pending int
	// failures has the error that each method returns, by the method's name.
	failures map[string]error
	// A query whose step is shorter than tooManyRowsBelow has more rows than its limit.
	tooManyRowsBelow time.Duration
}

func (f *fakeStore) CheckStore() error     { return f.failures["CheckStore"] }
func (f *fakeStore) GroupLabels() []string { return []string{"unused", "pool"} }

func (f *fakeStore) PendingHours(context.Context, time.Time, time.Time) (int, error) {
	return f.pending, f.failures["PendingHours"]
}

func (f *fakeStore) selected(q capacity.Query) []capacity.Row {
	return slices.DeleteFunc(capacity.Within(f.hourly, q.Scope), func(row capacity.Row) bool {
		otherTime := row.Start.Before(q.Since) || !row.Start.Before(q.Until)
		otherResource := q.Resources != nil && !slices.Contains(q.Resources, row.Resource)
		otherGroup := q.Names != nil && !slices.Contains(q.Names, row.Name)
		return otherTime || otherResource || otherGroup
	})
}

func (f *fakeStore) Rollups(_ context.Context, q capacity.Query) ([]capacity.Row, error) {
	if q.Step < f.tooManyRowsBelow {
		return make([]capacity.Row, q.Limit), nil
	}
	var rows []capacity.Row
	for _, hours := range capacity.ByKey(f.selected(q)) {
		steps := map[time.Duration]capacity.Row{}
		for _, hour := range hours {
			offset := hour.Start.Sub(q.Since).Truncate(q.Step)
			step := steps[offset]
			step.Key = hour.Key
			step.Start = q.Since.Add(offset)
			step.Seconds += hour.Seconds
			step.Peak = max(step.Peak, hour.Peak)
			for _, figure := range q.Figures {
				step.Figures[figure] += hour.Figures[figure] * hour.Seconds
			}
			steps[offset] = step
		}
		rows = slices.AppendSeq(rows, maps.Values(steps))
	}
	for i := range rows {
		rows[i].Figures.Scale(1 / rows[i].Seconds)
	}
	slices.SortFunc(rows, func(a, b capacity.Row) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name), a.Start.Compare(b.Start))
	})
	return rows, f.failures["Rollups"]
}

func (f *fakeStore) CountSeries(_ context.Context, q capacity.Query) (int, error) {
	return len(capacity.ByKey(f.selected(q))), f.failures["CountSeries"]
}

func (f *fakeStore) RollupResources(context.Context) (resources []string, _ error) {
	for key := range capacity.ByKey(f.hourly) {
		resources = append(resources, key.Resource)
	}
	return resources, f.failures["RollupResources"]
}

func (f *fakeStore) RollupGroups(_ context.Context, scope string) (groups []string, _ error) {
	for key := range capacity.ByKey(capacity.Within(f.hourly, scope)) {
		groups = append(groups, key.Name)
	}
	return groups, f.failures["RollupGroups"]
}

// add gives a key a row for each hour between two numbers of hours ago. A group of nodes gets a capacity of 100.
func (f *fakeStore) add(key capacity.Key, from, to int, allocated float64) *fakeStore {
	figures := capacity.Figures{capacity.Allocated: allocated}
	if key.Scope != capacity.ScopeNamespace {
		figures[capacity.Capacity] = 100
	}
	for hours := from; hours > to; hours-- {
		f.hourly = append(f.hourly, capacity.Row{Key: key, Start: hoursAgo(hours), Seconds: 3600, Peak: allocated, Figures: figures})
	}
	return f
}

var (
	fleetCPU   = capacity.Key{Scope: capacity.ScopeFleet, Resource: "cpu"}
	fleetNodes = capacity.Key{Scope: capacity.ScopeFleet, Resource: capacity.Nodes}
	mlCPU      = capacity.Key{Scope: capacity.ScopeNamespace, Resource: "cpu", Name: "ml"}
	batchCPU   = capacity.Key{Scope: "label:pool", Resource: "cpu", Name: "batch"}
)

// twoDays returns a store in which 20 CPUs were allocated on the day before last, and 50 on the last day.
// The namespace ml had 8 CPUs for the last 12 hours.
func twoDays() *fakeStore {
	return (&fakeStore{}).
		add(fleetNodes, 48, 0, 1).
		add(fleetCPU, 48, 24, 20).
		add(fleetCPU, 24, 0, 50).
		add(batchCPU, 24, 0, 30).
		add(mlCPU, 12, 0, 8)
}

func failing(method string, err error) *fakeStore {
	store := twoDays()
	store.failures = map[string]error{method: err}
	return store
}

func hoursAgo(hours int) time.Time { return scenario.Now.Add(-time.Duration(hours) * time.Hour) }

var busyNode = scenario.Node("a").Label("pool", "batch").Label("team", "red").Label(blockLabel, "b1").Running(scenario.Pod("p").CPUs(4))

func newService(store *fakeStore, nodes ...scenario.NodeBuilder) *reports.Service {
	return newServiceAt(scenario.Now, store, nodes...)
}

func newServiceAt(now time.Time, store *fakeStore, nodes ...scenario.NodeBuilder) *reports.Service {
	clock := func() time.Time { return now }
	c := cluster.New(clock, time.Minute)
	for _, node := range nodes {
		node.AddTo(c.Fleet.Writer)
	}
	return reports.New(clock, c, store, store, store)
}

func expectEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func expectError(t *testing.T, kind error, text string, got error) {
	t.Helper()
	if !errors.Is(got, kind) || got.Error() != text {
		t.Errorf("got %v, want %s (%v)", got, text, kind)
	}
}

func (*fakeStore) DemandKeys(context.Context, capacity.Query) ([]capacity.Key, error) {
	return nil, nil
}

func (*fakeStore) DemandRollups(context.Context, capacity.Query) ([]capacity.DemandRow, error) {
	return nil, nil
}

func (*fakeStore) Hours(context.Context, time.Time, time.Time, int) (capacity.Hours, []capacity.OwnerHours, int, error) {
	return capacity.Hours{}, nil, 0, nil
}
