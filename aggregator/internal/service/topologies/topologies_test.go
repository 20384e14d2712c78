package topologies

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestUnknownTopologyIsAnsweredWithTheKnownOnes(t *testing.T) {
	s := New(servicetest.Cluster(t))
	list, err := s.ListTopologies(t.Context())
	if err != nil || len(list.GetTopologies()) == 0 {
		t.Fatalf("got %v, %v", list, err)
	}
	_, err = s.DrawTopology(t.Context(), &headroomv1.CountTopologyFitsRequest{Name: "absent"})
	if !errors.Is(err, service.ErrNotFound) || !strings.Contains(err.Error(), list.GetTopologies()[0].GetName()) {
		t.Errorf("got %v", err)
	}
}
