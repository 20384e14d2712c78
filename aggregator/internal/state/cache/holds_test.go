package cache_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func holdOn(node, id string, serial int64) *model.Hold {
	pod := scenario.Pod("p").Bound()
	pod.UID = ""
	pod.Held = true
	plan := model.NewPlan(id, false, []model.Member{{Node: node, Namespace: "default", Name: "p", ByName: true, Pod: pod}})
	plan.Serial = serial
	return &model.Hold{Plan: plan, Active: true}
}

func ended(hold *model.Hold) *model.Hold { return &model.Hold{Plan: hold.Plan} }

func heldNodes(s cache.Snapshot) (names string) {
	for node := range s.From("") {
		if node.HasHeldPods() {
			names += node.Name
		}
	}
	return names
}

func TestRevisionsOfHolds(t *testing.T) {
	first := holdOn("a", "h", 1)
	done := &model.Hold{Plan: holdOn("a", "h", 1).Plan, Active: true, Done: map[int]string{0: "uid"}}
	for name, c := range map[string]struct {
		next      model.Changes
		wantNodes string
	}{
		"another hold":                 {model.Changes{Holds: []*model.Hold{holdOn("b", "other", 2)}}, "ab"},
		"the hold ends":                {model.Changes{Holds: []*model.Hold{ended(first)}}, ""},
		"its member is done":           {model.Changes{Holds: []*model.Hold{done}}, ""},
		"its id is used again":         {model.Changes{Holds: []*model.Hold{holdOn("b", "h", 2)}}, "b"},
		"an older hold of its id ends": {model.Changes{Holds: []*model.Hold{ended(holdOn("b", "h", 0))}}, "a"},
		"a whole reading lacks it":     {model.Changes{Whole: true, Holds: []*model.Hold{holdOn("b", "other", 2)}}, "b"},
		"a restore reuses its serial":  {model.Changes{Whole: true, Replaced: true, Holds: []*model.Hold{holdOn("b", "h", 1)}}, "b"},
	} {
		fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
		fleet.SetHolds(model.Changes{Holds: []*model.Hold{first}})
		fleet.SetHolds(c.next)
		if got := heldNodes(fleet.Snapshot()); got != c.wantNodes {
			t.Errorf("%s: room is held on %q, want %q", name, got, c.wantNodes)
		}
	}
}

func TestPodTakesUpItsPlace(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"))
	hold := holdOn("a", "h", 1)
	fleet.SetHolds(model.Changes{Holds: []*model.Hold{hold}})
	pod := scenario.Pod("p")
	if fleet.Snapshot().HoldFor(pod.Bound()) != hold || fleet.Snapshot().HoldFor(scenario.Pod("other").Bound()) != nil {
		t.Error("the hold is not found by its member's name alone")
	}
	scenario.Node("a").Running(pod).AddTo(fleet.Writer)
	taker := fleet.Snapshot().Taker(model.Place{Plan: hold.Plan})
	if taker == nil || len(fleet.Snapshot().Get("a").Pods) != 1 {
		t.Errorf("got the taker %v, and the pods %v", taker, fleet.Snapshot().Get("a").Pods)
	}
}

func TestOverlaysLeaveTheirSnapshotAlone(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
	fleet.SetHolds(model.Changes{Holds: []*model.Hold{holdOn("a", "h", 1)}})
	snapshot := fleet.Snapshot()
	unheld := snapshot.WithoutPlaces([]string{"a"}, func(model.Place) bool { return true })
	smaller := snapshot.WithNodes(map[string]*model.Node{"b": nil})
	if heldNodes(unheld) != "" || smaller.Len() != 1 || len(smaller.Topologies.Members()) != 1 {
		t.Error("an overlay lacks its change")
	}
	if heldNodes(snapshot) != "a" || snapshot.Len() != 2 || len(snapshot.Topologies.Members()) != 2 {
		t.Error("an overlay changed its snapshot")
	}
}

func TestScopeWithoutAGenerationHasTheFloor(t *testing.T) {
	fleet := cache.New()
	fleet.SetHolds(model.Changes{Generations: map[string]int64{"node/a": 3, "node/b": 9}})
	fleet.SetHolds(model.Changes{Generations: map[string]int64{model.FloorScope: 5, "node/b": 9}})
	if a, b := fleet.Snapshot().Generation("node/a"), fleet.Snapshot().Generation("node/b"); a != 5 || b != 9 {
		t.Errorf("got %d and %d, want 5 and 9", a, b)
	}
}
