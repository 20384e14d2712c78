package past

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func clock() time.Time { return scenario.Now }

func clusterOf(now func() time.Time, members ...scenario.NodeBuilder) *cluster.Cluster {
	c := cluster.New(now, time.Minute)
	for _, node := range members {
		node.AddTo(c.Fleet.Writer)
	}
	return c
}

func ago(hours int) time.Time { return scenario.Now.Add(-time.Duration(hours) * time.Hour) }

// fakeHistory is the store, the replayer and the retention.
type fakeHistory struct {
	earliest, oldest time.Time
	// fleets has the nodes of each time.
	fleets      map[time.Time][]string
	definitions []*model.Definition
	allocations []*history.Interval
	devices     []history.DeviceRef
	// gaps has the coverage of the periods that begin at some times. All is known of any other period.
	gaps      map[time.Time]history.Coverage
	usesHolds bool
	err       error
}

func (f fakeHistory) DevicesNamed(context.Context, history.AllocationQuery) ([]history.DeviceRef, error) {
	return f.devices, f.err
}

func (f fakeHistory) Coverage(_ context.Context, query history.CoverageQuery) (history.Coverage, error) {
	if coverage, hasGap := f.gaps[query.Since]; hasGap {
		return coverage, f.err
	}
	return history.Coverage{AnyKnown: true}, f.err
}

func (f fakeHistory) AnyHoldTaken(context.Context) (bool, error)  { return f.usesHolds, f.err }
func (f fakeHistory) Earliest(context.Context) (time.Time, error) { return f.earliest, f.err }
func (f fakeHistory) Bounds() history.Bounds                      { return history.Bounds{Oldest: f.oldest} }

func (f fakeHistory) LoadDefinitions(_ context.Context, _ time.Time, each func(*model.Definition, error)) error {
	for _, definition := range f.definitions {
		each(definition, nil)
	}
	each(poolFrom("unreadable", model.SourceAPI), errors.New("unreadable"))
	return f.err
}

func (f fakeHistory) Allocations(_ context.Context, query history.AllocationQuery) ([]*history.Interval, error) {
	return f.allocations[:min(query.Limit, len(f.allocations))], f.err
}

func (f fakeHistory) Replay(_ context.Context, request history.Replay, _ time.Duration, into cache.Writer) error {
	for _, name := range f.fleets[request.End] {
		if request.Node == "" || request.Node == name {
			scenario.Node(name).AddTo(into)
		}
	}
	return nil
}

func (f fakeHistory) serve(members ...scenario.NodeBuilder) *Service {
	return New(clock, clusterOf(clock, members...), f, f, servicetest.Healthy{}, f)
}

func poolFrom(name, source string) *model.Definition {
	return &model.Definition{Ref: model.Ref{Kind: model.ResourcePool, Name: name}, Source: source, Manifest: []byte("{}")}
}

func TestPastClusterHasTheNodesDefinitionsAndClockOfItsTime(t *testing.T) {
	s := fakeHistory{
		earliest:    ago(2),
		fleets:      map[time.Time][]string{ago(1): {"a"}},
		definitions: []*model.Definition{poolFrom("stored", model.SourceAPI)},
	}.serve(scenario.Node("b"))
	s.cluster.Fleet.Define(poolFrom("file", model.SourceFile), poolFrom("later", model.SourceKubernetes))
	then, _, err := s.At(t.Context(), "1h ago", "")
	if err != nil {
		t.Fatal(err)
	}
	fleet := then.Now()
	var pools []string
	for _, definition := range fleet.Definitions {
		pools = append(pools, definition.Name)
	}
	diff := cmp.Diff([]string{"a"}, then.Fleet.Names()) + cmp.Diff([]string{"file", "stored"}, pools) +
		cmp.Diff(ago(1).Add(-time.Minute), fleet.StaleBefore) + cmp.Diff(true, fleet.Watching)
	if diff != "" {
		t.Error(diff)
	}
}

func TestTimesThatCannotBeRebuilt(t *testing.T) {
	for _, test := range []struct {
		history fakeHistory
		at      string
		kind    error
		text    string
	}{
		{fakeHistory{earliest: ago(2)}, "3h ago", service.ErrRefused, "at: history begins at 2026-01-01T10:00:00Z"},
		{fakeHistory{earliest: ago(2)}, "2026-01-01T12:01:01Z", service.ErrInvalid, "at: 2026-01-01T12:01:01Z has not come yet"},
		{fakeHistory{earliest: ago(9), oldest: ago(2)}, "3h ago", service.ErrRefused, "at: detail is kept only from 2026-01-01T10:00:01Z on"},
		{
			fakeHistory{earliest: ago(9), gaps: map[time.Time]history.Coverage{ago(2): {}}},
			"2h ago", service.ErrRefused, "at: history has no reports at 2026-01-01T10:00:00Z, so nothing is known",
		},
		{fakeHistory{}, "3h ago", service.ErrRefused, "there is no history yet"},
		{fakeHistory{err: errors.New("away")}, "3h ago", service.ErrUnavailable, "away"},
	} {
		_, _, err := test.history.serve().At(t.Context(), test.at, "")
		if !errors.Is(err, test.kind) || !strings.HasPrefix(err.Error(), test.text) {
			t.Errorf("got %v, want %v: %s", err, test.kind, test.text)
		}
	}
}

func TestPastClusterWarnsOfWhatItLacks(t *testing.T) {
	s := fakeHistory{earliest: ago(2), usesHolds: true}.serve()
	s.cluster.SetWatchState(cluster.WatchState{Kind: "Nodes", Synced: true})
	_, got, err := s.At(t.Context(), "1h ago", "")
	if diff := cmp.Diff([]Warning{NotWatched{}, HoldsNotCounted{}}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestCompare(t *testing.T) {
	s := fakeHistory{earliest: ago(9), fleets: map[time.Time][]string{ago(2): {"c", "b"}, ago(0): {"b", "a"}}}.serve()
	// A time within the clock slack is the present.
	got, err := s.Compare(t.Context(), "2h ago", "2026-01-01T12:00:30Z", "")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"a", "b", "c"}, got.Names) + cmp.Diff([]time.Time{ago(2), ago(0)}, []time.Time{got.Since, got.Until}); diff != "" {
		t.Error(diff)
	}
	if got.Before.Get("c") == nil || got.After.Get("a") == nil {
		t.Error("the two fleets are not those of the two times")
	}
	for arguments, want := range map[[3]string]error{
		{"", "", ""}:             service.ErrInvalid,
		{"1h ago", "2h ago", ""}: service.ErrInvalid,
		{"2h ago", "", "other"}:  service.ErrNotFound,
	} {
		if _, err := s.Compare(t.Context(), arguments[0], arguments[1], arguments[2]); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", arguments, err, want)
		}
	}
}

func TestCompareBeginsWhenHistoryDoes(t *testing.T) {
	s := fakeHistory{earliest: ago(2), fleets: map[time.Time][]string{ago(2): {"a"}, ago(0): {"a", "b"}}}.serve()
	got, err := s.Compare(t.Context(), "24h ago", "", "")
	if err != nil {
		t.Fatal(err)
	}
	want := Reliability{Completeness: PartlyKnown, Warnings: []Warning{BeforeHistory{Begins: ago(2)}}}
	if diff := cmp.Diff(want, got.Reliability) + cmp.Diff(ago(2), got.Since) + cmp.Diff([]string{"a", "b"}, got.Names); diff != "" {
		t.Error(diff)
	}
	if _, err := s.Compare(t.Context(), "24h ago", "3h ago", ""); !errors.Is(err, service.ErrRefused) {
		t.Errorf("two times before history got %v", err)
	}
}

func TestNoNodeComesOrGoesAtATimeOfWhichNothingIsKnown(t *testing.T) {
	gaps := []history.Gap{{Start: ago(2), End: ago(2)}}
	s := fakeHistory{
		earliest: ago(9),
		fleets:   map[time.Time][]string{ago(0): {"a"}},
		gaps:     map[time.Time]history.Coverage{ago(2): {Gaps: gaps}},
	}.serve()
	got, err := s.Compare(t.Context(), "2h ago", "", "")
	if err != nil {
		t.Fatal(err)
	}
	want := Reliability{Completeness: NothingKnown, Warnings: []Warning{Gaps{Gaps: gaps}}}
	if diff := cmp.Diff(want, got.Reliability) + cmp.Diff([]string(nil), got.Names); diff != "" {
		t.Error(diff)
	}
}
