package store

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestStatesThatAreReplayedAfterARetirementKeepTheirTimes(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	save(t, s, state(1, 1, "a", 0, 0))
	if err := s.RetireSilentNodes(t.Context(), []string{"n"}, time.Now(), bounds); err != nil {
		t.Fatal(err)
	}
	for i, label := range []string{"b", "c"} {
		began := 600 * (i + 1)
		e := history.Entry{Record: state(1, int64(i+2), label, began, began).Record, Since: second(began), Replayed: true}
		snapshot := &headroomv1.NodeSnapshot{Name: "n", Labels: map[string]string{"label": label}}
		edgehistory.SetParts(&e, must[nodereport.Received](t)(nodereport.Check(snapshot)))
		commit(t, s, e)
	}

	var got [][2]time.Time
	err := s.Intervals(t.Context(), second(0), second(1199), "n", time.Minute, func(_ string, intervals []*history.Interval) error {
		for _, interval := range intervals {
			if interval.Kind == history.State && interval.Silent.IsZero() {
				got = append(got, [2]time.Time{interval.Start, interval.End})
			}
		}
		return nil
	})
	slices.SortFunc(got, func(a, b [2]time.Time) int { return a[0].Compare(b[0]) })
	want := [][2]time.Time{{second(0), second(600)}, {second(600), second(1200)}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}
