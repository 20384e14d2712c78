package past

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func TestListAllocations(t *testing.T) {
	first := &history.Interval{Node: "a", Part: history.Part{Digest: 7}, Start: ago(2)}
	second := &history.Interval{Node: "sample", Start: ago(1)}
	both := []*history.Interval{first, second}
	gaps := []history.Gap{{Start: ago(3), End: ago(3)}}
	coverage := map[time.Time]history.Coverage{ago(3): {Gaps: gaps}, ago(4): {AnyKnown: true, SilentNodes: []string{"a"}}}
	coverage[ago(1)] = history.Coverage{AnyKnown: true, FailingNodes: []string{"a"}}
	empty := func(completeness Completeness, warnings ...Warning) AllocationPage {
		return AllocationPage{Reliability: Reliability{Completeness: completeness, Warnings: warnings}}
	}
	for name, test := range map[string]struct {
		stored   []*history.Interval
		query    history.AllocationQuery
		hasSince bool
		want     AllocationPage
		err      error
	}{
		"the first of two pages": {
			stored: both,
			query:  history.AllocationQuery{Until: ago(0), Limit: 1},
			want:   AllocationPage{Allocations: both[:1], Next: &history.AllocationKey{Start: ago(2), Digest: 7, Node: "a"}},
		},
		"a full last page with a sample node": {
			stored: both,
			query:  history.AllocationQuery{Until: ago(0), Limit: 2},
			want:   AllocationPage{Allocations: both, Reliability: Reliability{AllKnown, []Warning{SampleData{}}}},
		},
		"a start before the retention": {
			query:    history.AllocationQuery{Since: ago(6), Until: ago(0), Node: "a", Limit: 1},
			hasSince: true,
			want:     empty(PartlyKnown, MayHaveExpired{Oldest: ago(5)}),
		},
		"an end before the retention, on an unknown node": {
			query: history.AllocationQuery{Until: ago(6), Node: "typo", Limit: 1},
			want:  empty(NothingKnown, UnknownNode{Name: "typo"}, MayHaveExpired{Oldest: ago(5)}),
		},
		"an end before history": {
			query: history.AllocationQuery{Until: ago(10), Limit: 1},
			want:  empty(NothingKnown, BeforeHistory{Begins: ago(9)}, MayHaveExpired{Oldest: ago(5)}),
		},
		"a time at which a source failed": {
			query: history.AllocationQuery{Since: ago(1), Until: ago(1), Limit: 1},
			want:  empty(PartlyKnown, FailingNodes{Names: []string{"a"}}),
		},
		"a time in the future": {
			query: history.AllocationQuery{Since: ago(-1), Until: ago(-2), Limit: 1},
			err:   service.ErrInvalid,
		},
		"a time in a gap": {
			query: history.AllocationQuery{Since: ago(3), Until: ago(3), Limit: 1},
			want:  empty(NothingKnown, Gaps{Gaps: gaps}),
		},
		"a time at which one node was silent": {
			query: history.AllocationQuery{Since: ago(4), Until: ago(4), Limit: 1},
			want:  empty(PartlyKnown, SilentNodes{Names: []string{"a"}}),
		},
		"a device that no node has": {
			query: history.AllocationQuery{Until: ago(0), Device: "typo", Limit: 1},
			want:  empty(NothingKnown, UnknownDevice{Name: "typo"}),
		},
		"an end before the start": {query: history.AllocationQuery{Since: ago(1), Until: ago(2)}, err: service.ErrInvalid},
		"a CPU without a node":    {query: history.AllocationQuery{CPU: new(int32(1))}, err: service.ErrInvalid},
		"a negative CPU":          {query: history.AllocationQuery{Node: "a", CPU: new(int32(-1))}, err: service.ErrInvalid},
	} {
		db := fakeHistory{earliest: ago(9), oldest: ago(5), gaps: coverage, allocations: test.stored}
		s := db.serve(scenario.Node("a"), scenario.Node("sample").Label(model.SampleLabel, "true"))
		got, err := s.ListAllocations(t.Context(), AllocationRequest{AllocationQuery: test.query, HasSince: test.hasSince})
		if diff := cmp.Diff(test.want, got); diff != "" || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v, want %v\n%s", name, err, test.err, diff)
		}
	}
}
