package fragment

import (
	"math"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

const gpu = "gpu"

func room(cpu, unused int64, partlyUsed ...int64) *NodeFree {
	return &NodeFree{cpu: cpu, groups: []deviceGroup{{resource: gpu, size: unused + int64(len(partlyUsed)), unused: unused, partlyUsed: partlyUsed}}}
}

func demand(share, cpu int64, selector SelectorSet) Demand {
	return Demand{Shape{Resource: gpu, Amount: share, CPU: cpu}, selector, 1}
}

func TestGrowthOfEachKindOfWaste(t *testing.T) {
	const selector = SelectorSet(1)
	var supply Supply
	supply.Add(room(0, 2), selector, 1)
	supply.Add(room(0, 6), 0, 1)
	for name, c := range map[string]struct {
		mix       []Demand
		room      *NodeFree
		selectors SelectorSet
		cpu       int64
		take      Take
		want      float64
	}{
		"no mix yet":               {room: room(0, 1), take: Take{gpu, 1000, 600}},
		"a half among halves":      {mix: []Demand{demand(500, 0, 0)}, room: room(0, 1), take: Take{gpu, 1000, 500}},
		"a sliver that none fits":  {mix: []Demand{demand(500, 0, 0)}, room: room(0, 1), take: Take{gpu, 1000, 600}, want: 0.4 + riskWeight*0.4},
		"a sliver put to use":      {mix: []Demand{demand(500, 0, 0)}, room: room(0, 0, 400), take: Take{gpu, 400, 400}, want: -0.4 - riskWeight*0.4},
		"CPUs that GPUs can spare": {mix: []Demand{demand(1000, 4000, 0)}, room: room(12000, 2), cpu: 4000},
		"CPUs that a GPU needed":   {mix: []Demand{demand(1000, 4000, 0)}, room: room(8000, 2), cpu: 4000, want: riskWeight},
		"one of a set of four":     {mix: []Demand{demand(4000, 0, 0)}, room: room(0, 4), take: Take{gpu, 1000, 1000}, want: riskWeight * 3},
		"a GPU among the quarter that all pods select": {
			mix: []Demand{demand(1000, 0, selector)}, room: room(0, 2), selectors: selector, take: Take{gpu, 1000, 1000}, want: riskWeight * 4,
		},
		"a GPU that no pod selects": {mix: []Demand{demand(1000, 0, selector)}, room: room(0, 6), take: Take{gpu, 1000, 1000}, want: -riskWeight},
	} {
		got := NewGauge(c.mix, supply).Growth(c.room, c.selectors, []kubelet.Request{{Resource: amount.CPU, Amount: c.cpu}}, []Take{c.take})
		if math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestShareGoesWhereItLeavesRoomForTheMix(t *testing.T) {
	r := room(0, 0, 300, 450)
	small := &Shape{Resource: gpu, Amount: 150}
	if got := NewGauge(nil, Supply{}).Choose(r, small); got.Left != 300 {
		t.Errorf("without a mix: got %+v, want the fullest device", got)
	}
	if got := NewGauge([]Demand{demand(300, 0, 0)}, Supply{}).Choose(r, small); got.Left != 450 {
		t.Errorf("among shares of 300: got %+v, want both devices left with 300", got)
	}
}
