package advice

import (
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

func TestAdviceIsRefusedUntilTheClusterHasBeenRead(t *testing.T) {
	c := servicetest.Cluster(t)
	s := New(c)
	got, err := s.Advise(t.Context(), servicetest.Query(1))
	if err != nil || got.Verdict != reason.Fits {
		t.Fatalf("got %v, %v", got, err)
	}
	c.SetWatchState(cluster.WatchState{Kind: "Pods"})
	if _, err := s.Advise(t.Context(), servicetest.Query(1)); !errors.Is(err, service.ErrUnavailable) {
		t.Errorf("while pods are being listed: got %v", err)
	}
}
