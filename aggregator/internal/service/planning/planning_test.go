package planning

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestNoPodIsMovedWhileDisruptionBudgetsAreUnknown(t *testing.T) {
	c := servicetest.Cluster(t)
	c.SetFeed(cluster.Feed{Kind: cluster.BudgetsFeed, Optional: true, Fault: "forbidden"})
	_, err := New(c).MakeRoom(t.Context(), &headroomv1.MakeRoomRequest{Request: servicetest.Request(1)})
	if !errors.Is(err, service.ErrUnavailable) || !strings.Contains(err.Error(), "disruption budgets are unknown") {
		t.Errorf("got %v", err)
	}
}
