package reports_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

func getSeries(t *testing.T, store *fakeStore, request reports.SeriesRequest) *reports.Series {
	t.Helper()
	series, err := newService(store, busyNode).GetSeries(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return series
}

func TestSeriesOfANamespaceHasAPointWhereverTheFleetHasOne(t *testing.T) {
	store := twoDays()
	store.pending = 2
	request := reports.SeriesRequest{Since: "2d ago", GroupBy: "namespace", Resources: []string{"cpu"}, Step: 24 * time.Hour}
	want := &reports.Series{
		Rows: []capacity.Row{
			{Key: mlCPU, Start: hoursAgo(48), Seconds: 24 * 3600},
			{Key: mlCPU, Start: hoursAgo(24), Seconds: 24 * 3600, Peak: 8, Figures: capacity.Figures{capacity.Allocated: 4}},
		},
		Step:         24 * time.Hour,
		PendingHours: 2,
	}
	expectEqual(t, want, getSeries(t, store, request))
}

func TestSeriesStep(t *testing.T) {
	for name, test := range map[string]struct {
		request          reports.SeriesRequest
		tooManyRowsBelow time.Duration
		want             time.Duration
	}{
		"a week has hourly points":       {want: time.Hour},
		"a step is rounded up to hours":  {request: reports.SeriesRequest{Step: 90 * time.Minute}, want: 2 * time.Hour},
		"a step is at most the period":   {request: reports.SeriesRequest{Since: "5h ago", Step: 9 * time.Hour}, want: 5 * time.Hour},
		"two series share 10,000 points": {request: reports.SeriesRequest{Since: "1000d ago"}, want: 6 * time.Hour},
		"a step may give 100,000 points": {request: reports.SeriesRequest{Since: "1000d ago", Step: time.Hour}, want: time.Hour},
		"a long step is whole days":      {request: reports.SeriesRequest{Since: "6000d ago"}, want: 48 * time.Hour},
		"the store undercounts series":   {tooManyRowsBelow: 2 * time.Hour, want: 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			store := twoDays()
			store.tooManyRowsBelow = test.tooManyRowsBelow
			expectEqual(t, test.want, getSeries(t, store, test.request).Step)
		})
	}
}

func TestSeriesSelectsByName(t *testing.T) {
	class := capacity.Key{Scope: capacity.ScopeFleet, Resource: "class.headroom.dev/big"}
	block := capacity.Key{Scope: "level:block", Resource: "cpu", Name: "b1"}
	store := twoDays().
		add(class, 1, 0, 1).
		add(block, 1, 0, 1).
		add(capacity.Key{Scope: capacity.ScopeFleet, Resource: "old.io/gpu"}, 1000, 999, 1).
		add(capacity.Key{Scope: "label:pool", Resource: "cpu", Name: "old"}, 1000, 999, 1)
	for name, test := range map[string]struct {
		request reports.SeriesRequest
		want    []capacity.Key
	}{
		"a class by its short name":        {reports.SeriesRequest{Resources: []string{"big"}}, []capacity.Key{class}},
		"a resource in capitals":           {reports.SeriesRequest{Resources: []string{"CPU"}}, []capacity.Key{fleetCPU}},
		"a group of a label":               {reports.SeriesRequest{GroupBy: "pool", Groups: []string{"batch"}}, []capacity.Key{batchCPU}},
		"a level":                          {reports.SeriesRequest{GroupBy: "block"}, []capacity.Key{block}},
		"a resource that is only new":      {reports.SeriesRequest{Resources: []string{"memory"}}, nil},
		"a resource of an earlier time":    {reports.SeriesRequest{Resources: []string{"old.io/gpu"}}, nil},
		"a namespace that has no rows yet": {reports.SeriesRequest{GroupBy: "namespace", Groups: []string{"default"}}, nil},
		"a group of an earlier time":       {reports.SeriesRequest{GroupBy: "pool", Groups: []string{"old"}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			test.request.Since = "1h ago"
			var got []capacity.Key
			for _, row := range getSeries(t, store, test.request).Rows {
				got = append(got, row.Key)
			}
			expectEqual(t, test.want, got)
		})
	}
}

func TestSeriesOfADeviceWithoutItsDomain(t *testing.T) {
	gpu := capacity.Key{Scope: capacity.ScopeFleet, Resource: "nvidia.com/gpu"}
	s := newService(twoDays().add(gpu, 1, 0, 1), busyNode.GPUs(1))
	series, err := s.GetSeries(t.Context(), reports.SeriesRequest{Resources: []string{"gpu"}})
	if err != nil || len(series.Rows) != 1 || series.Rows[0].Key != gpu {
		t.Errorf("got %+v, %v", series, err)
	}
}

func TestSeriesRefusesBadRequests(t *testing.T) {
	for want, request := range map[string]reports.SeriesRequest{
		"step: negative": {
			Step: -time.Hour,
		},
		"resources and groups: past the limit of 1000": {
			Resources: make([]string, 1001),
		},
		"groups: needs groupBy, which says what they are groups of": {
			Groups: []string{"ml"},
		},
		`groupBy: "team" is not one of namespace, unused, pool, block; 'headroom serve --group-label' adds a label`: {
			GroupBy: "team",
		},
		`resources and groups: "a\nb" must be at most 253 bytes, without control characters`: {
			Resources: []string{"a\nb"},
		},
		`resources: "memroy" is neither in the fleet nor in its history, which have: memory, cpu, nodes, pods`: {
			Resources: []string{"cpu", "memroy"},
		},
		`groups: "mll" is neither in the fleet nor in its history, which have: ml, default`: {
			GroupBy: "namespace", Groups: []string{"mll"},
		},
		`groups: "x" is neither in the fleet nor in its history, which have no such groups yet`: {
			GroupBy: "unused", Groups: []string{"x"},
		},
	} {
		_, err := newService(twoDays(), busyNode).GetSeries(t.Context(), request)
		expectError(t, service.ErrInvalid, want, err)
	}
}

func TestSeriesGivesUpIfOneStepHasTooManyPoints(t *testing.T) {
	store := &fakeStore{tooManyRowsBelow: 2 * time.Hour}
	_, err := newService(store).GetSeries(t.Context(), reports.SeriesRequest{Since: "1h ago"})
	expectError(t, service.ErrInvalid, "the answer would be past the limit of 100000 points; ask for fewer resources or groups", err)
}

func TestSeriesIsUnavailableIfAnyReadFails(t *testing.T) {
	// The namespace has no rows, so both of the request's names are looked up.
	request := reports.SeriesRequest{GroupBy: "namespace", Resources: []string{"cpu"}, Groups: []string{"gone"}}
	for _, method := range []string{"PendingHours", "CountSeries", "Rollups", "RollupResources", "RollupGroups"} {
		t.Run(method, func(t *testing.T) {
			_, err := newService(failing(method, errAway)).GetSeries(t.Context(), request)
			expectError(t, service.ErrUnavailable, errAway.Error(), err)
		})
	}
}
