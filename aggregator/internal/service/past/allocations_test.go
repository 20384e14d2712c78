package past

import (
	"errors"
	"testing"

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
			want:   AllocationPage{Allocations: both, Warnings: []Warning{SampleData{}}},
		},
		"a start before the retention": {
			query:    history.AllocationQuery{Since: ago(6), Until: ago(0), Node: "a", Limit: 1},
			hasSince: true,
			want:     AllocationPage{Warnings: []Warning{MayHaveExpired{Oldest: ago(5)}}},
		},
		"an end before the retention, on an unknown node": {
			query: history.AllocationQuery{Until: ago(6), Node: "typo", Limit: 1},
			want:  AllocationPage{Warnings: []Warning{MayHaveExpired{Oldest: ago(5)}, UnknownNode{Name: "typo"}}},
		},
		"an end before the start": {query: history.AllocationQuery{Since: ago(1), Until: ago(2)}, err: service.ErrInvalid},
		"a CPU without a node":    {query: history.AllocationQuery{CPU: new(int32(1))}, err: service.ErrInvalid},
		"a negative CPU":          {query: history.AllocationQuery{Node: "a", CPU: new(int32(-1))}, err: service.ErrInvalid},
	} {
		db := fakeHistory{oldest: ago(5), allocations: test.stored}
		s := db.serve(scenario.Node("a"), scenario.Node("sample").Label(model.SampleLabel, "true"))
		got, err := s.ListAllocations(t.Context(), AllocationRequest{AllocationQuery: test.query, HasSince: test.hasSince})
		if diff := cmp.Diff(test.want, got); diff != "" || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v, want %v\n%s", name, err, test.err, diff)
		}
	}
}
