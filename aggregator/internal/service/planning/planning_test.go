package planning

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

func TestNoPodIsMovedWhileDisruptionBudgetsAreUnknown(t *testing.T) {
	c := servicetest.Cluster(t)
	c.SetWatchState(cluster.WatchState{Kind: "PodDisruptionBudgets", ObjectKind: budgetKind, Optional: true, Fault: "forbidden"})
	_, err := New(c).MakeRoom(t.Context(), servicetest.Query(1), 0)
	if !errors.Is(err, service.ErrUnavailable) || !strings.Contains(err.Error(), "disruption budgets are unknown") {
		t.Errorf("got %v", err)
	}
}
