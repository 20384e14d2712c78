package device

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// freeSlots returns a free slot on each of the given NUMA nodes.
func freeSlots(nodes ...int) []Slot {
	var slots []Slot
	for i, node := range nodes {
		slots = append(slots, Slot{ID: fmt.Sprint("gpu", i), Nodes: numa.One(node), Free: true, Healthy: true})
	}
	return slots
}

func TestPicks(t *testing.T) {
	pool := NewPool("gpu", freeSlots(0, 0, 1, 1), false)
	for name, c := range map[string]struct {
		state    State
		count    int
		affinity numa.Mask
		// want lists the outcomes, each as the slots taken from NUMA nodes 0 and 1.
		want []string
	}{
		"any slots without an affinity":     {state: State{{}, {}}, count: 2, want: []string{"[2 0]", "[1 1]", "[0 2]"}},
		"local slots only, if they suffice": {state: State{{}, {}}, count: 2, affinity: numa.One(1), want: []string{"[0 2]"}},
		"all local slots before any other":  {state: State{{}, {}}, count: 3, affinity: numa.One(1), want: []string{"[1 2]"}},
		"no slot that is allocated":         {state: State{{Allocated: 2}, {}}, count: 1, want: []string{"[0 1]"}},
		"reusable slots before local slots": {state: State{{Reusable: 1}, {}}, count: 2, affinity: numa.One(1), want: []string{"[1 1]"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for pick := range pool.Choice(c.state, c.count, c.affinity).Picks() {
				got = append(got, fmt.Sprint(pick))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestPodKeepsSlotsOfItsInitContainer(t *testing.T) {
	pool := NewPool("gpu", freeSlots(0, 0, 0), false)
	ofInit, state := pool.Take(State{{}}, []int{2}, true)
	ofApp, state := pool.Take(state, []int{1}, false)
	if !slices.Contains(ofInit, ofApp[0]) {
		t.Errorf("the app container got %v, want one of %v", ofApp, ofInit)
	}
	if got := pool.Available(state.Started()); got != 1 {
		t.Errorf("got %d slots for the next pod, want 1", got)
	}
}

func TestUnhealthySlotsCountForThePreferredWidth(t *testing.T) {
	slots := freeSlots(0, 0, 1)
	slots[0].Free = false
	slots[0].Healthy = false
	both := numa.First(2)
	demand := NewPool("gpu", slots, false).Demand(State{{}, {}}, 2, 0, both, budget.Of(1000))
	if demand.PreferredWidth != 1 {
		t.Errorf("got a preferred width of %d, want 1", demand.PreferredWidth)
	}
	if demand.IsSatisfiedBy(numa.One(0)) || !demand.IsSatisfiedBy(both) {
		t.Errorf("got %+v, want a demand that needs both NUMA nodes", demand)
	}
}

func TestWidenAssumesTheMostScatteredPick(t *testing.T) {
	pool := NewPool("gpu", freeSlots(0, 0, 1, 2), false)
	choice := pool.Choice(make(State, 3), 2, 0)
	if got := pool.Widen(numa.One(0), choice); got != numa.First(3) {
		t.Errorf("got NUMA nodes %b, want all three", got)
	}
}
