package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestStepTimes(t *testing.T) {
	start := time.Now().UTC().Truncate(time.Hour).Add(-100 * time.Hour)
	hour := func(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }
	cases := map[string]struct {
		from, to, step, point int
		want                  []int
	}{
		"fills the range around a point": {from: 0, to: 8, step: 2, point: 4, want: []int{0, 2, 4, 6}},
		"stays in line with the point":   {from: 0, to: 8, step: 3, point: 4, want: []int{1, 4, 7}},
		"keeps a point before the range": {from: 2, to: 6, step: 3, point: 1, want: []int{1, 4}},
		"leaves out steps in the future": {from: 0, to: 500, step: 40, point: 40, want: []int{0, 40, 80}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			q := query{period: backend.TimeRange{From: hour(c.from), To: hour(c.to)}}
			reply := &headroomv1.GetSeriesResponse{
				Step:   durationpb.New(time.Duration(c.step) * time.Hour),
				Series: []*headroomv1.Series{{Points: []*headroomv1.Point{{Time: timestamppb.New(hour(c.point))}}}},
			}
			got, err := stepTimes(q, reply)
			if err != nil {
				t.Fatal(err)
			}
			if want := mapped(c.want, hour); !slices.EqualFunc(got, want, time.Time.Equal) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestPendingFiguresAskForTheSeriesOfWaitingWork(t *testing.T) {
	hour := time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		figures := `"allocated": 1`
		if r.FormValue("pending") == "true" {
			figures = `"pending": 2, "pendingPeak": 3`
		}
		fmt.Fprintf(w, `{"step": "3600s", "series": [{"resource": "cpu", "points": [{"time": %q, %s}]}]}`, hour.Format(time.RFC3339), figures)
	}))
	defer server.Close()
	c := &client{http: server.Client(), base: server.URL}
	for figure, want := range map[string]float64{"allocated": 1, "pending": 2, "pendingPeak": 3} {
		got, err := series(t.Context(), c, query{Figure: figure, period: backend.TimeRange{From: hour, To: hour.Add(time.Hour)}})
		if err != nil {
			t.Fatal(err)
		}
		if value, _ := got.frames[0].Fields[1].ConcreteAt(0); value != want {
			t.Errorf("%s: got %v, want %v", figure, value, want)
		}
	}
}
