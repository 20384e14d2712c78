package planning_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/planning"
)

// partlyUsedCluster has two nodes of 16 CPUs. The node "a" runs a pod of 4 CPUs, and "b" a DaemonSet's pod of 8.
func partlyUsedCluster() *cluster.Cluster {
	c := servicetest.ClusterOf(scenario.Node("a"), scenario.Node("b"))
	web := scenario.Pod("web").CPUs(4).Bound()
	web.Workload = "Deployment/web"
	c.Fleet.SetPod("a", *web, scenario.Now)
	agent := scenario.Pod("agent").CPUs(8).Bound()
	agent.Workload = "DaemonSet/agent"
	c.Fleet.SetPod("b", *agent, scenario.Now)
	return c
}

func TestRemovedNodeDisplacesItsPod(t *testing.T) {
	removal := whatif.Scenario{Remove: []whatif.NodeSelection{{Names: []string{"a"}}}}
	outcome, err := planning.New(partlyUsedCluster()).WhatIf(t.Context(), removal)
	if err != nil {
		t.Fatal(err)
	}
	if outcome.NodesAfter != 1 || outcome.Displaced != 1 || len(outcome.UnplacedPods) != 0 {
		t.Errorf("got %+v, want one node left that takes the one displaced pod", outcome)
	}
}

func TestMakeRoomMovesAPodAndWarnsOfMissingBudgets(t *testing.T) {
	for _, hasBudgets := range []bool{false, true} {
		c := partlyUsedCluster()
		if hasBudgets {
			c.Fleet.SetKubeObject(&kubeobject.DisruptionBudget{Meta: kubeobject.Meta{Namespace: "other", Name: "budget"}})
		}
		plan, err := planning.New(c).MakeRoom(t.Context(), servicetest.Query(16), 0)
		if err != nil {
			t.Fatal(err)
		}
		if len(plan.Moves) != 1 || plan.Moves[0].Pod.Name != "default/web" || plan.Moves[0].To != "b" {
			t.Errorf("got the moves %+v, want only default/web to move to b", plan.Moves)
		}
		warns := slices.Contains(plan.Warnings, reason.Warning(reason.NoBudgetsGiven{}))
		if warns == hasBudgets {
			t.Errorf("budgets given is %v: got the warnings %#v", hasBudgets, plan.Warnings)
		}
	}
}

func TestBadInputAndAPartlyReadClusterAreToldApart(t *testing.T) {
	listing := partlyUsedCluster()
	listing.SetWatchState(cluster.WatchState{Kind: "Pods"})
	unknownNode := whatif.Scenario{Remove: []whatif.NodeSelection{{Names: []string{"missing"}}}}
	for c, want := range map[*cluster.Cluster]error{partlyUsedCluster(): service.ErrInvalid, listing: service.ErrUnavailable} {
		if _, err := planning.New(c).WhatIf(t.Context(), unknownNode); !errors.Is(err, want) {
			t.Errorf("what-if: got %v, want %v", err, want)
		}
		if _, err := planning.New(c).MakeRoom(t.Context(), servicetest.Query(1), -1); !errors.Is(err, want) {
			t.Errorf("make-room: got %v, want %v", err, want)
		}
	}
}
