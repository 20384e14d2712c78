package cost_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/cost"
	"github.com/headroom/headroom/aggregator/internal/model"
)

var (
	gpus = capacity.Hardware{NodeType: "big", Resource: "nvidia.com/gpu", Classes: "class.headroom.dev/large", IsAccelerator: true}
	cpus = capacity.Hardware{NodeType: "big", Resource: "cpu"}
)

// tenHours is ten hours of one node with 8 GPUs and 100 CPUs. Two teams each hold 2 of the GPUs, and one leaves them idle.
func tenHours() capacity.Hours {
	return capacity.Hours{
		ByHardware: []capacity.HardwareHours{
			{Hardware: capacity.Hardware{NodeType: "big", Resource: capacity.Nodes}, Figures: capacity.Figures{capacity.Capacity: 10}},
			{Hardware: cpus, Figures: capacity.Figures{capacity.Capacity: 1000}},
			{Hardware: gpus, Figures: capacity.Figures{capacity.Capacity: 80, capacity.FitsCurrentPods: 30, capacity.Stranded: 10}},
		},
		ByOwner: []capacity.OwnerHours{
			{Hardware: gpus, Owner: capacity.Owner{Namespace: "lab", TeamLabels: "team=ai\n"}, Use: capacity.Use{Allocated: 20, Measured: 20, Idle: 20}},
			{Hardware: gpus, Owner: capacity.Owner{Namespace: "train", TeamLabels: "team=ai\n"}, Use: capacity.Use{Allocated: 20}},
			{Hardware: cpus, Owner: capacity.Owner{Namespace: "train"}, Use: capacity.Use{Allocated: 500}},
		},
	}
}

func TestFleetCost(t *testing.T) {
	type costs struct{ Total, Charged, Idle, Unallocated, Stranded float64 }
	for name, test := range map[string]struct {
		prices model.Prices
		want   costs
	}{
		"a node's price goes to its GPUs": {
			prices: model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 16}}},
			want:   costs{Total: 160, Charged: 40, Idle: 40, Unallocated: 80, Stranded: 20},
		},
		"shares divide a node's price": {
			prices: model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 16, Shares: map[string]float64{"cpu": 0.5, "nvidia.com/gpu": 0.5}}}},
			want:   costs{Total: 160, Charged: 60, Idle: 20, Unallocated: 80, Stranded: 10},
		},
		"shares that name a resource which the nodes lack are ignored": {
			prices: model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 16, Shares: map[string]float64{"cpu": 0.2, "nvidia.com/gpus": 0.8}}}},
			want:   costs{Total: 160, Charged: 40, Idle: 40, Unallocated: 80, Stranded: 20},
		},
		"a device takes the first class that it belongs to": {
			prices: model.Prices{Classes: []model.ClassPrice{{Name: "large", PerHour: 3}, {Name: "nvidia.com/gpu", PerHour: 1}, {Name: "cpu", PerHour: 0.1}}},
			want:   costs{Total: 340, Charged: 110, Idle: 60, Unallocated: 170, Stranded: 30},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := cost.Compute(tenHours(), nil, &test.prices, "").Fleet
			got := costs{fleet.Total, fleet.Charged, fleet.Idle, fleet.Unallocated, fleet.ByFigure[capacity.Stranded]}
			if diff := cmp.Diff(test.want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
				t.Error(diff)
			}
			causes := fleet.NotAssessed + fleet.ByFigure[capacity.FitsCurrentPods] + fleet.ByFigure[capacity.Stranded]
			if math.Abs(causes-fleet.Unallocated) > 1e-9 {
				t.Errorf("the causes sum to %v, and %v is unallocated", causes, fleet.Unallocated)
			}
		})
	}
}

func TestWithoutPricesThereIsNoMoney(t *testing.T) {
	report := cost.Compute(tenHours(), nil, nil, "")
	if report.Fleet != nil || report.Teams[0].IsPriced || report.Teams[0].Name != "lab" {
		t.Errorf("got the cost %+v and the first team %+v, want no cost and the idlest team", report.Fleet, report.Teams[0])
	}
}

func TestALabelJoinsNamespacesIntoOneTeam(t *testing.T) {
	got := map[string]float64{}
	for _, team := range cost.Compute(tenHours(), nil, nil, "team").Teams {
		got[team.Name] = team.Resources[0].Allocated
	}
	if diff := cmp.Diff(map[string]float64{"ai": 40, "": 500}, got); diff != "" {
		t.Error(diff)
	}
}

func TestHardwareWithoutAPriceIsNamed(t *testing.T) {
	prices := &model.Prices{NodeTypes: map[string]model.NodeTypePrice{"misspelt": {PerHour: 1}}}
	prices.Classes = []model.ClassPrice{{Name: "larg", PerHour: 1}}
	if diff := cmp.Diff([]string{"larg"}, cost.Compute(tenHours(), nil, prices, "").UnmatchedClasses); diff != "" {
		t.Error(diff)
	}
	want := []capacity.Hardware{{NodeType: "big", Resource: "nvidia.com/gpu"}}
	if diff := cmp.Diff(want, cost.Compute(tenHours(), nil, prices, "").Unpriced); diff != "" {
		t.Error(diff)
	}
}

func TestAMIGInstanceCostsItsPartOfAGPU(t *testing.T) {
	// Of two nodes, one has 8 whole GPUs and the other has them divided into 56 instances.
	instances := capacity.Hardware{NodeType: "big", Resource: "nvidia.com/mig-1g.10gb", IsAccelerator: true}
	hours := capacity.Hours{
		ByHardware: []capacity.HardwareHours{
			{Hardware: capacity.Hardware{NodeType: "big", Resource: capacity.Nodes}, Figures: capacity.Figures{capacity.Capacity: 2}},
			{Hardware: gpus, Figures: capacity.Figures{capacity.Capacity: 8}},
			{Hardware: instances, Figures: capacity.Figures{capacity.Capacity: 56}},
		},
		ByOwner: []capacity.OwnerHours{
			{Hardware: gpus, Owner: capacity.Owner{Namespace: "whole"}, Use: capacity.Use{Allocated: 1}},
			{Hardware: instances, Owner: capacity.Owner{Namespace: "part"}, Use: capacity.Use{Allocated: 1}},
		},
	}
	got := map[string]float64{}
	for _, team := range cost.Compute(hours, nil, &model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 56}}}, "").Teams {
		got[team.Name] = team.Charged
	}
	if diff := cmp.Diff(map[string]float64{"whole": 7, "part": 1}, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
}
