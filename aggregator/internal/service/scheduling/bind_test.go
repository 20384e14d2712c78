package scheduling

import (
	"context"
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
)

// fakeStore answers each hold with the next of its results.
type fakeStore struct{ results []error }

func (f *fakeStore) TakeHold(context.Context, *model.Plan, model.HoldRecord, func(string) int64) (*model.HoldRecord, error) {
	err := f.results[0]
	f.results = f.results[1:]
	return nil, err
}

func TestBindingIsJudgedAgainAfterARaceAndFailsWithoutAHold(t *testing.T) {
	c := servicetest.Cluster(t)
	pod := &cluster.Pod{Pod: &model.Pod{Name: "ns/p", UID: "1"}, ObjectUID: "1", Spec: servicetest.Request(1).GetPods()[0]}
	for second, want := range map[error]error{nil: nil, context.DeadlineExceeded: service.ErrUnavailable} {
		s := New(c, &fakeStore{results: []error{model.ErrRaced, second}}, nil, servicetest.Healthy{}, servicetest.Healthy{})
		judged := 0
		_, err := s.HoldToBind(t.Context(), pod, c.Fleet.Names()[0], func(*placement.Finding) bool {
			judged++
			return true
		})
		if !errors.Is(err, want) || judged != 2 || s.Races() != 1 {
			t.Errorf("got %v after %d judgments and %d races, want %v", err, judged, s.Races(), want)
		}
	}
}
