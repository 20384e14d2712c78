package advice

import (
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestAdviceIsRefusedUntilTheClusterHasBeenRead(t *testing.T) {
	c := servicetest.Cluster(t)
	s := New(c)
	got, err := s.Advise(t.Context(), servicetest.Request(1))
	if err != nil || got.GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
		t.Fatalf("got %v, %v", got.GetVerdict(), err)
	}
	c.SetFeed(cluster.Feed{Kind: "Pods"})
	if _, err := s.Advise(t.Context(), servicetest.Request(1)); !errors.Is(err, service.ErrUnavailable) {
		t.Errorf("while pods are being listed: got %v", err)
	}
}
