package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestChooserGivesTheBestNode(t *testing.T) {
	// Each node has 16 CPUs.
	f := scenario.Fleet(
		scenario.Node("busy").Running(scenario.Pod("p").CPUs(8)),
		scenario.Node("cordoned").Cordoned().Running(scenario.Pod("p").CPUs(12)),
		scenario.Node("empty"),
	)
	var chooser placement.Chooser
	for name, c := range map[string]struct{ request, want string }{
		"pack takes the fullest node that the rules allow": {pod(4, 0, ""), "busy"},
		"spread takes the emptiest node":                   {pod(4, 0, "") + "options {strategy: STRATEGY_SPREAD}", "empty"},
		"only one node has room":                           {pod(9, 0, ""), "empty"},
		"only a candidate is chosen":                       {pod(4, 0, "") + `options {candidates: "empty"}`, "empty"},
		"no node has room":                                 {pod(17, 0, ""), ""},
	} {
		chosen := must(chooser.Choose(t.Context(), request(t, placement.Fleet{Snapshot: f.Snapshot()}, c.request)))
		got := ""
		if chosen != nil {
			got = chosen.Node.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
