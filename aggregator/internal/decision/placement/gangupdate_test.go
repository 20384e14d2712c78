package placement_test

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestGangWhoseControllerKeepsItsPods(t *testing.T) {
	running := func(name string) scenario.PodBuilder {
		return scenario.Pod(name).CPUs(16).OwnedBy("Job/w", oldTemplate)
	}
	inRack := func(name, rack string) scenario.NodeBuilder {
		return scenario.Node(name).Watched().Label("block", "1").Label("rack", rack)
	}
	gang := func(count int, fields string) string {
		return "gangs {workers {" + setOf("w", count, 16, `update {workload: "Job/w" strategy: "OnDelete"}`) + `} topology: "fabric" ` + fields + "}"
	}
	oneInAFullRack := nodeList(inRack("a", "1").Running(running("w-0")), inRack("b", "2"), inRack("c", "2"))
	twoOnCordonedNodes := nodeList(inRack("a", "1").Cordoned().Running(running("w-0")), inRack("b", "1").Cordoned().Running(running("w-1")), inRack("c", "2"))
	head := groupMember(setOf("w", 1, 16, `update {workload: "Job/w" strategy: "OnDelete"}`), `required_level: "rack"`, "")
	for name, c := range map[string]struct {
		nodes     []scenario.NodeBuilder
		request   string
		want      headroomv1.Verdict
		wantNodes []string
	}{
		"a running pod keeps the gang in its full rack": {oneInAFullRack, gang(2, `required_level: "rack"`), noFit, nil},
		"only the added pod is placed":                  {twoOnCordonedNodes, gang(3, ""), fits, []string{"c"}},
		"a smaller gang needs nothing":                  {twoOnCordonedNodes, gang(1, ""), fits, nil},
		"a running set keeps its group in its rack":     {oneInAFullRack, head + groupMember(setOf("more", 1, 16, ""), `required_level: "rack"`, ""), noFit, nil},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := scenario.Fleet(c.nodes...)
			defineFabric(fleet)
			advice := advise(t, fleet, c.request)
			if advice.GetVerdict() != c.want || !slices.Equal(nodesOf(advice.GetPlacements()...), c.wantNodes) {
				t.Errorf("got %v", advice)
			}
		})
	}
}

func TestTierWithoutHyperNodes(t *testing.T) {
	checkSets(t, map[string]setsCase{
		"a required tier is a doubt":   {nodes: "a11:2", request: gangOf(2, `required_level: "tier-1"`), want: mayFail, wantText: "no HyperNode is known"},
		"a preferred tier is left out": {nodes: "a11:2", request: gangOf(2, `preferred_level: "tier-1"`), want: fits},
	})
}
