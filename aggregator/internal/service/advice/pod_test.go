package advice_test

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
)

func nodesOf(answer *placement.Advice) (nodes []string) {
	for _, placed := range answer.Placements {
		nodes = append(nodes, placed.Node.Name)
	}
	return nodes
}

func TestWaitingPodIsKeptToItsPlace(t *testing.T) {
	wholeNode := scenario.Pod("p").CPUs(16)
	for name, test := range map[string]struct {
		heldNode    scenario.NodeBuilder
		hold        string
		wantNode    string
		wantWarning reason.Warning
	}{
		"the hold has a place":         {scenario.Node("held"), "h", "held", reason.HoldKeepsPlace{Hold: "h"}},
		"the place's node is cordoned": {scenario.Node("held").Cordoned(), "h", "free", reason.HoldLostPlace{Hold: "h", Node: "held"}},
		"the hold is unknown":          {scenario.Node("held"), "gone", "free", reason.HoldHasNoPlace{Hold: "gone"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := servicetest.ClusterOf(scenario.Node("free"), test.heldNode)
			servicetest.AddHold(c, servicetest.Hold("h", wholeNode, "held"))
			answer, err := advice.New(c).ForWaitingPod(t.Context(), servicetest.PodOfHold(test.hold, wholeNode, ""))
			if err != nil {
				t.Fatal(err)
			}
			if got := nodesOf(answer); !slices.Equal(got, []string{test.wantNode}) {
				t.Errorf("got the nodes %v, want %s", got, test.wantNode)
			}
			if !slices.Contains(answer.Warnings, test.wantWarning) {
				t.Errorf("got the warnings %#v, want %#v", answer.Warnings, test.wantWarning)
			}
		})
	}
}

// The node's larger NUMA node has 8 CPUs.
func TestBoundPodIsJudgedAgainstItsNodeWithoutThePod(t *testing.T) {
	for cpus, want := range map[int]reason.Verdict{8: reason.Fits, 10: reason.NoFit} {
		pod := scenario.Pod("p").CPUs(cpus).With(`claims {resource_claim_name: "settled-by-the-scheduler"}`)
		fleet := scenario.Fleet(scenario.Node("a").Exporter(sample.Machine{Cores: 4, MemoryGiB: 8}).Running(pod))
		before, answer := advice.BeforeAdmission(t.Context(), fleet.Snapshot().Get("a"), scenario.StaleBefore, servicetest.PendingPod(pod, "a"))
		if len(before.Pods) != 0 || answer.Verdict != want {
			t.Errorf("%d CPUs: got %d pods before and the verdict %v, want none and %v", cpus, len(before.Pods), answer.Verdict, want)
		}
	}
}
