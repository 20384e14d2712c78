package model_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestHeldPodsGetCPUsOfTheirOwn(t *testing.T) {
	var members []model.Member
	for _, name := range []string{"first", "arrived", "second"} {
		pod := scenario.Pod(name).CPUs(2).Bound()
		pod.UID = ""
		pod.Pending = true
		pod.Held = true
		members = append(members, model.Member{Node: "a", Name: name, Pod: pod})
	}
	plan := model.NewPlan("job", false, members)
	node := nodeFrom(model.Sources{
		Report: reportOf(t, machineRunning(t)),
		Places: []model.Place{{Plan: plan, Index: 0}, {Plan: plan, Index: 1, DoneBy: "uid"}, {Plan: plan, Index: 2}},
	})

	held := node.HeldPods()
	if len(held) != 2 {
		t.Fatalf("%d pods are held, want 2", len(held))
	}
	expect(t, "names", []string{held[0].Member().Name, held[1].Member().Name}, []string{"first", "second"})
	expect(t, "CPUs of both", held[0].Grants[0].CPUs.Union(held[1].Grants[0].CPUs).Len(), 4)
}
