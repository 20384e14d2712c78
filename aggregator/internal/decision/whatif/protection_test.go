package whatif_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestMakeRoomDoesTheLeastHarm(t *testing.T) {
	low := withPriority(-10)
	high := withPriority(10)
	for name, c := range map[string]struct {
		onA, onB, onC []*model.Pod
		limit         int
		priority      int
		permissions   []whatif.Permission
		wantMoved     []string
		wantStopped   []string
	}{
		"two pods of low priority move before one of the default": {
			onA:       []*model.Pod{replica("x", 1)},
			onB:       []*model.Pod{changed(replica("y", 1), low), changed(replica("z", 1), low)},
			wantMoved: []string{"default/y", "default/z"},
		},
		"a protected pod never moves": {
			onA:         []*model.Pod{changed(replica("x", 1), protected, low)},
			onB:         []*model.Pod{replica("y", 1), replica("z", 1)},
			permissions: []whatif.Permission{whatif.MayMoveHigherPriority, whatif.MayDeleteLocalData},
			wantMoved:   []string{"default/y", "default/z"},
		},
		"a pod of a higher priority stays": {
			onA: []*model.Pod{changed(replica("x", 1), high)},
			onB: []*model.Pod{daemon(1)},
		},
		"it moves when told to": {
			onA:         []*model.Pod{changed(replica("x", 1), high)},
			onB:         []*model.Pod{daemon(1)},
			permissions: []whatif.Permission{whatif.MayMoveHigherPriority},
			wantMoved:   []string{"default/x"},
		},
		"it moves for a new pod of the same priority": {
			onA:       []*model.Pod{changed(replica("x", 1), high)},
			onB:       []*model.Pod{daemon(1)},
			priority:  10,
			wantMoved: []string{"default/x"},
		},
		"two pods move before one pod of a gang of three": {
			onA:       []*model.Pod{changed(replica("x", 1), inGang)},
			onB:       []*model.Pod{replica("y", 1), replica("z", 1)},
			onC:       []*model.Pod{changed(replica("g1", 1), inGang), changed(replica("g2", 1), inGang)},
			wantMoved: []string{"default/y", "default/z"},
		},
		"the rest of a gang is named": {
			onA:         []*model.Pod{changed(replica("x", 1), inGang)},
			onB:         []*model.Pod{daemon(1)},
			onC:         []*model.Pod{changed(replica("g1", 1), inGang)},
			wantMoved:   []string{"default/x"},
			wantStopped: []string{"default/g1"},
		},
		"the whole gang counts against the limit": {
			onA:   []*model.Pod{changed(replica("x", 1), inGang)},
			onB:   []*model.Pod{daemon(1)},
			onC:   []*model.Pod{changed(replica("g1", 1), inGang)},
			limit: 1,
		},
		"one protected pod protects its gang": {
			onA: []*model.Pod{changed(replica("x", 1), inGang)},
			onB: []*model.Pod{daemon(1)},
			onC: []*model.Pod{changed(replica("g1", 1), inGang, protected)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The new pod needs a whole node, which the node "c" can never be.
			onC := append(slices.Clip(c.onC), ownedPod("DaemonSet/other", scenario.Pod("other")))
			fleet := viewOf(cacheOf(nodeIn("r1", "a", c.onA...), nodeIn("r1", "b", c.onB...), nodeIn("r1", "c", onC...)))
			query := queryFor(scenario.Pod("new").CPUs(16).Priority(c.priority))
			plan, err := whatif.MakeRoom(t.Context(), fleet, query, c.limit, c.permissions...)
			if err != nil {
				t.Fatal(err)
			}
			var moved []string
			for _, move := range plan.Moves {
				moved = append(moved, move.Pod.Name)
			}
			slices.Sort(moved)
			if !slices.Equal(moved, c.wantMoved) || !slices.Equal(plan.AlsoStopped, c.wantStopped) {
				t.Errorf("%v move and %v also stop, want %v and %v", moved, plan.AlsoStopped, c.wantMoved, c.wantStopped)
			}
		})
	}
}

func TestMakeRoomFindsAPodOfLowPriorityAmongManyNodes(t *testing.T) {
	var nodes []node
	for i := range 300 {
		nodes = append(nodes, nodeIn("r1", fmt.Sprint("n", i), replica(fmt.Sprint("p", i), 1)))
	}
	nodes = append(nodes, nodeIn("r1", "fullest", changed(replica("scratch", 8), withPriority(-1))))
	plan, err := whatif.MakeRoom(t.Context(), viewOf(cacheOf(nodes...)), queryFor(scenario.Pod("new").CPUs(16)), 0)
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Moves) != 1 || plan.Moves[0].From != "fullest" {
		t.Errorf("got the moves %v, want only the pod of low priority to move", movesOf(plan))
	}
}
