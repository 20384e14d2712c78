package holdplaces_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func nodesOf(places []model.Place) (nodes []string) {
	for _, place := range places {
		nodes = append(nodes, place.Member().Node)
	}
	return nodes
}

// heldOn returns the nodes on which a snapshot keeps room.
func heldOn(snapshot cache.Snapshot) (nodes []string) {
	for node := range snapshot.From("") {
		if node.HasHeldPods() {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

func TestHoldsNamedListsEachIDOnce(t *testing.T) {
	request := workload.Workload{
		Pods:  []*model.PodSpec{{Hold: "b"}, {}},
		Gangs: []*workload.Gang{{Workers: &model.PodSpec{Hold: "b"}, Leader: &model.PodSpec{Hold: "a"}}},
	}
	if diff := cmp.Diff([]string{"a", "b"}, holdplaces.HoldsNamed(request)); diff != "" {
		t.Error(diff)
	}
}

func TestOpenPlaces(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("done"), scenario.Node("taken"), scenario.Node("small"), scenario.Node("large"))
	hold := servicetest.Hold("h", scenario.Pod("p"), "done", "taken", "small", "large")
	hold.Members[3].Pod.Shape = scenario.Pod("p").CPUs(4).Bound().Shape
	hold.Done = map[int]string{0: "uid-finished"}
	servicetest.AddHold(c, hold)
	c.SetPod(c.Fleet.Writer, servicetest.PodOfHold("h", scenario.Pod("taker"), "taken"))
	for name, test := range map[string]struct {
		hold string
		pod  scenario.PodBuilder
		want []string
	}{
		"the places of its own size":     {hold: "h", pod: scenario.Pod("p").CPUs(4), want: []string{"large"}},
		"every free place, if none fits": {hold: "h", pod: scenario.Pod("p").CPUs(2), want: []string{"small", "large"}},
		"the place that it has taken":    {hold: "h", pod: scenario.Pod("taker"), want: []string{"taken", "small"}},
		"none once it is done":           {hold: "h", pod: scenario.Pod("finished")},
		"none in an unknown hold":        {hold: "other", pod: scenario.Pod("p")},
	} {
		got := holdplaces.Open(c.Fleet.Snapshot(), servicetest.PodOfHold(test.hold, test.pod, "").Pod)
		if diff := cmp.Diff(test.want, nodesOf(got)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFreeingRoom(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a"), scenario.Node("b"))
	servicetest.AddHold(c, servicetest.Hold("h", scenario.Pod("p"), "a", "b"))
	snapshot := c.Fleet.Snapshot()
	places := holdplaces.Open(snapshot, servicetest.PodOfHold("h", scenario.Pod("p"), "").Pod)
	got := map[string][]string{
		"the hold":        heldOn(holdplaces.FreeHolds(snapshot, "h")),
		"another hold":    heldOn(holdplaces.FreeHolds(snapshot, "other")),
		"the first place": heldOn(holdplaces.FreeFirst(snapshot, places)),
		"no place":        heldOn(holdplaces.FreeFirst(snapshot, nil)),
	}
	want := map[string][]string{"the hold": nil, "another hold": {"a", "b"}, "the first place": {"b"}, "no place": {"a", "b"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPlaceIsLostOnACordonedOrDeletedNodeUntilItsPodIsDone(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a"), scenario.Node("cordoned").Cordoned())
	hold := servicetest.Hold("h", scenario.Pod("p"), "a", "cordoned", "deleted", "cordoned")
	hold.Done = map[int]string{3: "uid-finished"}
	servicetest.AddHold(c, hold)
	now := c.Now()
	want := map[int]reason.Cause{1: rules.Cordoned{}, 2: rules.NotInFleet{}}
	if diff := cmp.Diff(want, holdplaces.Lost(now, hold)); diff != "" {
		t.Error(diff)
	}
	pod := servicetest.PodOfHold("h", scenario.Pod("p"), "")
	usable, lost := holdplaces.SplitLost(now, holdplaces.Open(now.Snapshot, pod.Pod), pod.PendingSpec)
	if diff := cmp.Diff([][]string{{"a"}, {"cordoned", "deleted"}}, [][]string{nodesOf(usable), nodesOf(lost)}); diff != "" {
		t.Error(diff)
	}
}
