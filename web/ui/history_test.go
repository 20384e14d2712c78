package ui

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func visitOf(target string) *visit {
	return newVisit(httptest.NewRequest(http.MethodGet, target, nil), "")
}

func TestPodsDoNotCrowdOutANodesOwnChanges(t *testing.T) {
	ofPod := &headroomv1.Change{Node: "a", Kind: headroomv1.ChangeKind_CHANGE_KIND_POD}
	ofNode := &headroomv1.Change{Node: "z", Kind: headroomv1.ChangeKind_CHANGE_KIND_HEALTH}
	changes := append(slices.Repeat([]*headroomv1.Change{ofPod}, maxChangesInTable+5), ofNode)
	tables := changesViewOf(&headroomv1.ListChangesResponse{Changes: changes, Omitted: 2}).Tables
	if len(tables) != 2 || tables[0].Changes[0] != ofNode || tables[1].Omitted != 7 {
		t.Errorf("got %.200v", tables)
	}
}

func TestHistoryLinkKeepsWhatWasChosen(t *testing.T) {
	for target, want := range map[string]string{
		"/history":                         "/to",
		"/history?days=2&until=2026-01-10": "/to?since=2026-01-08T00%3A00&until=2026-01-10",
		"/history/owners?since=2026-01-01&node=a&page=x": "/to?node=a&since=2026-01-01",
	} {
		if got := visitOf(target).HistoryLink("/to"); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func TestDaysOf(t *testing.T) {
	for query, want := range map[string]int{
		"": 7, "days=+30": 30, "since=2026-01-01&until=2026-01-04": 3, "days=0": 0, "days=1.5": 0, "days=9999": 0,
	} {
		days, _, err := daysOf(visitOf("/history?" + query))
		if days != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v", query, days, err)
		}
	}
}

func TestChartsOfOneResourceShareTheirScale(t *testing.T) {
	large := hours(0, 1, 2)
	large[0].Capacity = 800
	charts := chartsOf(&headroomv1.GetSeriesResponse{Step: durationpb.New(time.Hour), Series: []*headroomv1.Series{
		{Resource: "cpu", Group: "small", Points: hours(2)},
		{Resource: "cpu", Group: "large", Points: large},
		{Resource: "nvidia.com/gpu", Points: hours(2)},
	}})
	if diff := cmp.Diff(charts[0].Levels, charts[1].Levels) + cmp.Diff(charts[0].Times, charts[1].Times); diff != "" {
		t.Error(diff)
	}
	if top := charts[2].Levels[len(charts[2].Levels)-1]; top.Label != "8" {
		t.Errorf("another resource's scale reaches %s", top.Label)
	}
}

func TestEverySeriesIsOnOnePage(t *testing.T) {
	series := make([]*headroomv1.Series, 2*chartsPerPage+1)
	for page, want := range map[int]seriesView{
		0:  {First: 1, Last: 48, Total: 97, Next: "/history?page=2"},
		3:  {First: 97, Last: 97, Total: 97, Previous: "/history?page=2"},
		99: {First: 97, Last: 97, Total: 97, Previous: "/history?page=2"},
	} {
		var got seriesView
		shown := got.turnTo(visitOf("/history"), page, series)
		if diff := cmp.Diff(want, got) + cmp.Diff(want.Last-want.First+1, len(shown)); diff != "" {
			t.Errorf("page %d: %s", page, diff)
		}
	}
}
