package whatif_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func TestAddingAndRemovingNodes(t *testing.T) {
	agent := ownedPod("DaemonSet/agent", scenario.Pod("agent").CPUs(2))
	removeA := []whatif.NodeSelection{{Names: []string{"a"}}}
	for name, c := range map[string]struct {
		nodes        []node
		change       whatif.Scenario
		wantNodes    int
		wantPlaces   []string
		wantUnplaced []string
		wantWarnings []reason.Warning
	}{
		"the largest displaced pod is placed first": {
			nodes:        []node{nodeIn("r1", "a", replica("small", 4), replica("large", 10)), nodeIn("r1", "b", replica("other", 4))},
			change:       whatif.Scenario{Remove: removeA},
			wantNodes:    1,
			wantPlaces:   []string{"large on b"},
			wantUnplaced: []string{"default/small"},
		},
		"replicas keep their own names when a rack is lost": {
			nodes:      []node{nodeIn("r1", "a", replica("x", 8)), nodeIn("r1", "b", replica("y", 8)), nodeIn("r2", "c")},
			change:     whatif.Scenario{Remove: []whatif.NodeSelection{{Unit: "r1"}}},
			wantNodes:  1,
			wantPlaces: []string{"x on c", "y on c"},
		},
		"a DaemonSet's pod goes away with its node": {
			nodes:     []node{nodeIn("r1", "a", agent), nodeIn("r2", "b")},
			change:    whatif.Scenario{Remove: []whatif.NodeSelection{{LabelSelector: "rack=r1"}}},
			wantNodes: 1,
		},
		"a pod without a controller is counted in a warning": {
			nodes:        []node{nodeIn("r1", "a", ownedPod("", scenario.Pod("bare"))), nodeIn("r1", "b")},
			change:       whatif.Scenario{Remove: removeA},
			wantNodes:    1,
			wantPlaces:   []string{"bare on b"},
			wantWarnings: []reason.Warning{reason.DisplacedWithoutController{Pods: 1}},
		},
		"a stale node takes no pod": {
			nodes:        []node{nodeIn("r1", "a", replica("x", 2)), {NodeBuilder: scenario.Node("silent").Stale()}},
			change:       whatif.Scenario{Remove: removeA},
			wantNodes:    1,
			wantUnplaced: []string{"default/x"},
			wantWarnings: []reason.Warning{reason.SilentNodesLeftOut{Nodes: 1}},
		},
		"displaced pods come before the workload": {
			nodes:      []node{nodeIn("r1", "a", replica("x", 10)), nodeIn("r1", "b")},
			change:     whatif.Scenario{Remove: removeA, Query: queryFor(scenario.Pod("new").CPUs(12))},
			wantNodes:  1,
			wantPlaces: []string{"x on b"},
		},
		"a copy of a node runs only the DaemonSet's pod, so 14 of its 16 CPUs are free": {
			nodes: []node{nodeIn("r1", "a", agent, replica("x", 14))},
			change: whatif.Scenario{
				Add:   []whatif.NodeAddition{{Like: "a", Count: 2}},
				Query: queryFor(scenario.Pod("fits").CPUs(14), scenario.Pod("too-large").CPUs(15)),
			},
			wantNodes:  3,
			wantPlaces: []string{"fits on new-a-1"},
		},
		"a copy of a node can be put in a new rack": {
			nodes: []node{nodeIn("r1", "a")},
			change: whatif.Scenario{
				Add:   []whatif.NodeAddition{{Like: "a"}, {Like: "a", Labels: map[string]string{"rack": "r2"}}},
				Query: queryFor(scenario.Pod("p").With(`node_selector {key: "rack" value: "r2"}`)),
			},
			wantNodes:  3,
			wantPlaces: []string{"p on new-a-2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcome, err := whatif.Apply(t.Context(), viewOf(cacheOf(c.nodes...)), c.change)
			if err != nil {
				t.Fatal(err)
			}
			if outcome.NodesBefore != len(c.nodes) || outcome.NodesAfter != c.wantNodes {
				t.Errorf("got %d nodes and then %d, want %d and then %d", outcome.NodesBefore, outcome.NodesAfter, len(c.nodes), c.wantNodes)
			}
			if diff := cmp.Diff(c.wantPlaces, placesOf(outcome.Advice)); diff != "" {
				t.Errorf("places: %s", diff)
			}
			if diff := cmp.Diff(c.wantUnplaced, outcome.UnplacedPods); diff != "" {
				t.Errorf("unplaced pods: %s", diff)
			}
			wantWarnings := c.wantWarnings
			if len(c.change.Remove) > 0 && c.change.Remove[0].Names != nil {
				wantWarnings = append(wantWarnings, reason.NoBudgetsGiven{})
			}
			if !slices.Equal(outcome.Warnings, wantWarnings) {
				t.Errorf("got the warnings %#v, want %#v", outcome.Warnings, wantWarnings)
			}
		})
	}
}

// addReportedNode adds a node with two NUMA nodes of 16 CPUs and the policy best-effort. Its pods have no Pod objects.
func addReportedNode(t *testing.T, fleet *cache.Cache, name string, pods ...sample.Pod) {
	t.Helper()
	snapshot := sample.Machine{Cores: 8, MemoryGiB: 32, TopologyPolicy: "best-effort"}.Snapshot(name)
	for _, pod := range pods {
		if !sample.Start(snapshot, pod) {
			t.Fatalf("%s does not fit on %s", pod.Name, name)
		}
	}
	report, err := nodereport.New(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	if err := fleet.SetReport(report, 1, scenario.Now); err != nil {
		t.Fatal(err)
	}
}

func TestPolicyChangeNamesThePodsThatTheChangedNodesWouldNotTakeBack(t *testing.T) {
	fleet := cache.New()
	addReportedNode(t, fleet, "changed", sample.Pod{Namespace: "ml", Name: "wide", CPUs: 20, MemoryGiB: 1})
	addReportedNode(t, fleet, "spare")
	// No NUMA node has 20 CPUs. The spare node takes the pod under either policy.
	for policy, want := range map[string][]string{"single-numa-node": {"ml/wide"}, "none": nil} {
		t.Run(policy, func(t *testing.T) {
			change := whatif.PolicyChange{
				Nodes:  whatif.NodeSelection{Names: []string{"changed"}},
				Policy: kubelet.Policy{TopologyPolicy: policy},
			}
			outcome, err := whatif.Apply(t.Context(), viewOf(fleet), whatif.Scenario{Policies: []whatif.PolicyChange{change}})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, outcome.NotTakenBack); diff != "" {
				t.Error(diff)
			}
			if outcome.Drained != 1 || outcome.UnplacedPods != nil {
				t.Errorf("%d pods were drained and %v have no place, want one pod that has a place", outcome.Drained, outcome.UnplacedPods)
			}
			if !slices.Equal(outcome.Warnings, []reason.Warning{reason.DisplacedWithoutPodObject{Pods: 1}, reason.NoBudgetsGiven{}}) {
				t.Errorf("got the warnings %#v, want those about the missing Pod object and budgets", outcome.Warnings)
			}
		})
	}
}

func TestBadScenarioIsRefusedWithItsField(t *testing.T) {
	fleet := viewOf(cacheOf(nodeIn("r1", "a")))
	remove := func(selection whatif.NodeSelection) whatif.Scenario {
		return whatif.Scenario{Remove: []whatif.NodeSelection{selection}}
	}
	for want, change := range map[string]whatif.Scenario{
		`add[0] (like "x"): the fleet has no such node`: {Add: []whatif.NodeAddition{{Like: "x"}}},
		"the count must be above 0":                     {Add: []whatif.NodeAddition{{Like: "a", Count: -1}}},
		"limit of 100000 nodes":                         {Add: []whatif.NodeAddition{{Like: "a", Count: 100_000}}},
		"remove[0]: give names":                         remove(whatif.NodeSelection{}),
		`the fleet has no node "x"`:                     remove(whatif.NodeSelection{Names: []string{"x"}}),
		"remove[0]: labelSelector":                      remove(whatif.NodeSelection{LabelSelector: "rack in"}),
		"remove[0]: no node matches":                    remove(whatif.NodeSelection{Names: []string{"a"}, LabelSelector: "rack=r2"}),
		`there is no unit "r2"`:                         remove(whatif.NodeSelection{Unit: "r2"}),
		`there is no unit "r1"`:                         remove(whatif.NodeSelection{Unit: "r1", Topology: "another"}),
		"policies[0].nodes: no exporter":                {Policies: []whatif.PolicyChange{{}}},
		"buyLike[0]":                                    {Query: queryFor(scenario.Pod("p").CPUs(17)), Buy: true, BuyLike: []string{"x"}},
	} {
		_, err := whatif.Apply(t.Context(), fleet, change)
		if !errors.Is(err, whatif.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input that says %q", err, want)
		}
	}
}
