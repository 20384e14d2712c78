package memory

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// threeNodes returns an empty machine with 10 bytes on each of three NUMA nodes.
func threeNodes() (Manager, State) {
	m := Manager{Nodes: numa.First(3), Resources: []string{"memory"}, Allocatable: [][]int64{{10, 10, 10}}}
	return m, State{Free: [][]int64{{10, 10, 10}}, Groups: make([]numa.Mask, 3)}
}

func request(bytes int64) []Request { return []Request{{Resource: "memory", Bytes: bytes}} }

func TestLocate(t *testing.T) {
	onFirstNode := []Block{{Nodes: 0b001, Bytes: 1}}
	onFirstTwoNodes := []Block{{Nodes: 0b011, Bytes: 11}}
	for name, c := range map[string]struct {
		pinned      []Block
		mixesGroups bool
		bytes       int64
		affinity    topology.Affinity
		want        numa.Mask
		wantCause   reason.Cause
	}{
		"the lowest node that has enough":     {bytes: 10, want: 0b001},
		"the affinity":                        {bytes: 10, affinity: topology.Affinity{Nodes: 0b100}, want: 0b100},
		"an affinity that is too small grows": {bytes: 15, affinity: topology.Affinity{Nodes: 0b100}, want: 0b101},
		"a node in a group joins no other":    {pinned: onFirstNode, bytes: 15, want: 0b110},
		"free memory that no set can use":     {pinned: onFirstNode, bytes: 25, wantCause: reason.MemoryAndHugePagesApart{}},
		"an affinity that cannot grow":        {pinned: onFirstNode, bytes: 15, affinity: topology.Affinity{Nodes: 0b001}, wantCause: reason.MemoryOutsideAffinity{}},
		"a preferred affinity stays narrow": {
			pinned: onFirstTwoNodes, bytes: 5, affinity: topology.Affinity{Nodes: 0b001, Preferred: true}, wantCause: reason.MemorySpansTooManyNUMANodes{},
		},
		"an affinity across groups": {pinned: onFirstNode, bytes: 15, affinity: topology.Affinity{Nodes: 0b011}, wantCause: reason.MemoryMixesGroups{}},
		"an affinity across groups, before Kubernetes 1.32": {
			pinned: onFirstNode, mixesGroups: true, bytes: 15, affinity: topology.Affinity{Nodes: 0b011}, want: 0b011,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, state := threeNodes()
			m.MixesGroups = c.mixesGroups
			for _, block := range c.pinned {
				state = m.Started(m.Pin(state, request(block.Bytes), block.Nodes, false))
			}
			got, cause := m.Locate(state, request(c.bytes), c.affinity, budget.Of(1000))
			if got != c.want || cause != c.wantCause {
				t.Errorf("got %b and cause %T, want %b and cause %T", got, cause, c.want, c.wantCause)
			}
		})
	}
}

func TestPinFillsTheLowestNodeFirstAndKeepsItsInput(t *testing.T) {
	m, before := threeNodes()
	after := m.Pin(before, request(13), 0b110, false)
	if !slices.Equal(after.Free[0], []int64{10, 0, 7}) {
		t.Errorf("got %v free, want [10 0 7]", after.Free[0])
	}
	if !slices.Equal(before.Free[0], []int64{10, 10, 10}) || before.Grouped() != 0 {
		t.Errorf("the earlier state changed to %+v", before)
	}
}

func TestMemoryOfInitContainersIsReusedOrReleased(t *testing.T) {
	m, state := threeNodes()
	state = m.Pin(state, request(8), 0b001, true)
	state = m.Pin(state, request(4), 0b010, true)
	state = m.Pin(state, request(3), 0b001, false)
	if !slices.Equal(state.Free[0], []int64{2, 6, 10}) {
		t.Errorf("during admission: got %v free, want [2 6 10]", state.Free[0])
	}
	state = m.Started(state)
	if !slices.Equal(state.Free[0], []int64{7, 10, 10}) || state.Grouped() != 0b001 {
		t.Errorf("once started: got %+v, want [7 10 10] free and only NUMA node 0 in a group", state)
	}
}
