package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestCoverageOfAnExporterThatWentSilent(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	// The exporter reports, is silent for longer than a minute, restarts, and is never heard again.
	save(t, s, state(1, 1, "a", 0, 0))
	save(t, s, state(2, 1, "b", 600, 600))
	gap := func(start, end int) history.Gap { return history.Gap{Start: second(start), End: second(end)} }
	silent := []string{"n"}
	for period, want := range map[[2]int]history.Coverage{
		{10, 20}:   {AnyKnown: true},
		{300, 300}: {Gaps: []history.Gap{gap(300, 300)}, SilentNodes: silent},
		{0, 900}:   {AnyKnown: true, Gaps: []history.Gap{gap(60, 600), gap(660, 900)}, SilentNodes: silent},
	} {
		got, err := s.Coverage(t.Context(), history.CoverageQuery{Since: second(period[0]), Until: second(period[1]), StaleAfter: time.Minute})
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Errorf("%v: %v\n%s", period, err, diff)
		}
	}
}

func TestCoverageOfANodeThatIsOnlyWatched(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	nodes := map[string]history.WatchedNode{"n": {Sources: model.Sources{NodeObject: &model.Object{Watched: true}}}}
	must[bool](t)(s.RecordCluster(t.Context(), nodes, true, time.Hour))
	soon := time.Now().Add(time.Minute)
	for name, test := range map[string]struct {
		query history.CoverageQuery
		want  bool
	}{
		"while it is watched":          {history.CoverageQuery{Since: soon}, true},
		"after the watch became stale": {history.CoverageQuery{Since: soon.Add(2 * time.Hour)}, false},
		"what only an exporter tells":  {history.CoverageQuery{Since: soon, NeedsExporter: true}, false},
		"another node":                 {history.CoverageQuery{Since: soon, Nodes: []string{"other"}}, false},
	} {
		test.query.Until = test.query.Since
		test.query.StaleAfter = time.Hour
		if got := must[history.Coverage](t)(s.Coverage(t.Context(), test.query)); got.AnyKnown != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestCoverageNamesTheNodesWithAFailedSource(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	for i, sourceState := range []headroomv1.SourceState{headroomv1.SourceState_SOURCE_STATE_FAILED, headroomv1.SourceState_SOURCE_STATE_ABSENT} {
		e := history.Entry{Record: state(1, int64(i+1), "", 30*i, 30*i).Record, Since: second(30 * i)}
		source := &headroomv1.Source{Name: "pod_resources", State: sourceState, Message: "the socket does not answer"}
		snapshot := &headroomv1.NodeSnapshot{Name: "n", Sources: []*headroomv1.Source{source}}
		edgehistory.SetParts(&e, must[nodereport.Received](t)(nodereport.Check(snapshot)))
		commit(t, s, e)
	}
	for at, want := range map[int][]string{10: {"n"}, 40: nil} {
		got := must[history.Coverage](t)(s.Coverage(t.Context(), history.CoverageQuery{Since: second(at), Until: second(at), StaleAfter: time.Minute}))
		if diff := cmp.Diff(want, got.FailingNodes); diff != "" {
			t.Errorf("at second %d:\n%s", at, diff)
		}
	}
}
