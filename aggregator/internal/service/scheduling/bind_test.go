package scheduling

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
)

// fakeStore answers each hold with the next of its results.
type fakeStore struct{ results []error }

func (f *fakeStore) TakeHold(context.Context, holds.Proposal, func(string) int64) (*holds.Record, error) {
	err := f.results[0]
	f.results = f.results[1:]
	return nil, err
}

func TestBindingIsJudgedAgainAfterARaceAndFailsWithoutAHold(t *testing.T) {
	c := servicetest.Cluster(t)
	pod := &cluster.Pod{Pod: &model.Pod{Name: "ns/p", UID: "1"}, ObjectUID: "1", PendingSpec: servicetest.Query(1).Pods[0]}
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

type fakeReleaser struct{ released []string }

func (f *fakeReleaser) ReleaseHold(_ context.Context, _ holds.Holder, id string) (*holds.Record, error) {
	f.released = append(f.released, id)
	return nil, nil
}

func TestBindingReleasesItsEarlierHoldAndTakesNoneOnAFullNode(t *testing.T) {
	c := threeNodes()
	c.SetPod(c.Fleet.Writer, servicetest.PendingPod(large("other"), "a"))
	servicetest.AddHold(c, servicetest.Hold("bind-uid-p", large("p"), "b"))
	releaser := &fakeReleaser{}
	s := New(c, &fakeStore{}, releaser, servicetest.Healthy{}, servicetest.Healthy{})
	passes := func(found *placement.Finding) bool { return found.Verdict == fits }
	refusal, err := s.HoldToBind(t.Context(), servicetest.PendingPod(large("p"), ""), "a", passes)
	if err != nil || refusal == nil || refusal.Verdict != noFit {
		t.Errorf("got %+v, %v", refusal, err)
	}
	if diff := cmp.Diff([]string{"bind-uid-p"}, releaser.released); diff != "" {
		t.Error(diff)
	}
}

func TestPodIsPlacedOnceItsNodeIsKnown(t *testing.T) {
	c := threeNodes()
	servicetest.AddHold(c, servicetest.Hold("bind-uid-binding", large("p"), "b"))
	c.SetPod(c.Fleet.Writer, servicetest.PendingPod(large("bound"), "a"))
	c.SetPod(c.Fleet.Writer, servicetest.PendingPod(large("waiting"), ""))
	s := New(c, nil, nil, nil, nil)
	for name, want := range map[string]bool{"binding": true, "bound": true, "waiting": false, "unseen": false} {
		if got := s.Placed(servicetest.PendingPod(large(name), "")); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
