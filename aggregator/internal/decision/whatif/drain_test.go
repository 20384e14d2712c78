package whatif_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// finding is the part of a finding that these tests compare. pods has the pods' names without their namespace.
type finding struct {
	Kind   reason.DrainFindingKind
	Effect reason.DrainEffect
	Pods   string
}

func findingsOf(list []reason.DrainFinding) (findings []finding) {
	for _, f := range list {
		findings = append(findings, finding{f.Kind, f.Effect, strings.ReplaceAll(strings.Join(f.Pods, " "), "default/", "")})
	}
	return findings
}

func TestCheckDrain(t *testing.T) {
	acceptAll := whatif.Permissions{whatif.MayDeleteUnownedPods, whatif.MayDeleteLocalData, whatif.MayRestartGangs}
	for name, c := range map[string]struct {
		onA, onB    []*model.Pod
		budgets     []int
		query       whatif.DrainQuery
		want        []finding
		wantVerdict reason.Verdict
		wantMoves   []string
	}{
		"a replica moves, and a DaemonSet's pod stays": {
			onA:         []*model.Pod{replica("x", 4), daemon(1)},
			budgets:     []int{1},
			wantVerdict: reason.Fits,
			wantMoves:   []string{"default/x from a to b"},
		},
		"a budget that allows nothing blocks, whatever is accepted": {
			onA:         []*model.Pod{replica("x", 4)},
			budgets:     []int{0},
			query:       whatif.DrainQuery{Permissions: acceptAll},
			want:        []finding{{reason.BudgetExhausted, reason.Blocks, "x"}},
			wantVerdict: reason.NoFit,
		},
		"a budget that allows too little makes the drain wait": {
			onA:         []*model.Pod{replica("x", 1), replica("y", 1)},
			budgets:     []int{1},
			want:        []finding{{reason.BudgetWaits, reason.Doubtful, "x y"}},
			wantVerdict: reason.MayFail,
		},
		"two budgets block": {
			onA:         []*model.Pod{replica("x", 1)},
			budgets:     []int{5, 5},
			want:        []finding{{reason.SeveralBudgets, reason.Blocks, "x"}},
			wantVerdict: reason.NoFit,
		},
		"no budget is asked about a pod that has not started": {
			onA:         []*model.Pod{changed(replica("x", 1), func(p *model.Pod) { p.Disruption.NotStarted = true })},
			budgets:     []int{0},
			wantVerdict: reason.Fits,
		},
		"an annotation blocks, whatever is accepted": {
			onA:         []*model.Pod{changed(replica("x", 1), protected)},
			query:       whatif.DrainQuery{Permissions: acceptAll},
			want:        []finding{{reason.ProtectedByAnnotation, reason.Blocks, "x"}},
			wantVerdict: reason.NoFit,
		},
		"an unowned pod, local data and a gang are lost": {
			onA: []*model.Pod{changed(replica("x", 1), unowned), changed(replica("y", 1), withLocalData, inGang)},
			onB: []*model.Pod{changed(replica("z", 1), inGang)},
			want: []finding{
				{reason.NotReplaced, reason.Loses, "x"},
				{reason.LocalStorage, reason.Loses, "y"},
				{reason.GangStops, reason.Loses, "y"},
			},
			wantVerdict: reason.NoFit,
			wantMoves:   []string{"default/x from a to ", "default/y from a to b"},
		},
		"accepted losses are still named, and an unowned pod needs no room": {
			onA:   []*model.Pod{changed(replica("x", 15), unowned), changed(replica("y", 1), withLocalData, inGang)},
			onB:   []*model.Pod{changed(replica("z", 8), inGang)},
			query: whatif.DrainQuery{Permissions: acceptAll},
			want: []finding{
				{reason.NotReplaced, reason.Accepted, "x"},
				{reason.LocalStorage, reason.Accepted, "y"},
				{reason.GangStops, reason.Accepted, "y"},
			},
			wantVerdict: reason.Fits,
		},
		"a gang of one pod is no gang": {onA: []*model.Pod{changed(replica("x", 1), inGang)}, wantVerdict: reason.Fits},
		"a pod without a place is lost": {
			onA:         []*model.Pod{replica("x", 10)},
			onB:         []*model.Pod{replica("y", 10)},
			want:        []finding{{reason.NoPlace, reason.Loses, "x"}},
			wantVerdict: reason.NoFit,
		},
		"a pod that tolerates the cordon does not go back to its node": {
			onA:         []*model.Pod{ofDeployment(scenario.Pod("x").CPUs(10).With(`tolerations {operator: "Exists"}`))},
			onB:         []*model.Pod{replica("y", 10)},
			want:        []finding{{reason.NoPlace, reason.Loses, "x"}},
			wantVerdict: reason.NoFit,
		},
		"a cordoned rack still counts for a spread constraint": {
			onA:         []*model.Pod{ofDeployment(webPod("x").Spreads("app=web", "rack"))},
			onB:         []*model.Pod{ofDeployment(webPod("y").Spreads("app=web", "rack"))},
			want:        []finding{{reason.NoPlace, reason.Loses, "x"}},
			wantVerdict: reason.NoFit,
		},
		"a pod from history is not known to be safe": {
			onA:         []*model.Pod{changed(replica("x", 1), func(p *model.Pod) { p.Disruption.Known = false })},
			want:        []finding{{reason.PodObjectMissing, reason.Doubtful, "x"}},
			wantVerdict: reason.MayFail,
		},
		"nothing blocks an outage": {
			onA:         []*model.Pod{changed(replica("x", 1), protected, withLocalData)},
			budgets:     []int{0},
			query:       whatif.DrainQuery{Outage: true},
			want:        []finding{{reason.LocalStorage, reason.Accepted, "x"}},
			wantVerdict: reason.Fits,
			wantMoves:   []string{"default/x from a to b"},
		},
		"an outage names what does not come back": {
			onA: []*model.Pod{
				changed(replica("x", 1), unowned),
				changed(replica("y", 1), func(p *model.Pod) { p.Disruption.WaitsForNodeDeletion = true }),
			},
			query:       whatif.DrainQuery{Outage: true},
			want:        []finding{{reason.NotReplaced, reason.Loses, "x"}, {reason.WaitsForNodeDeletion, reason.Accepted, "y"}},
			wantVerdict: reason.NoFit,
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := withBudgets(cacheOf(nodeIn("r1", "a", c.onA...), nodeIn("r2", "b", c.onB...)), c.budgets)
			c.query.Nodes = named("a")
			check, err := whatif.CheckDrain(t.Context(), viewOf(fleet), c.query)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, findingsOf(check.Findings)); diff != "" {
				t.Error(diff)
			}
			if check.Verdict != c.wantVerdict {
				t.Errorf("got the verdict %d, want %d", check.Verdict, c.wantVerdict)
			}
			if diff := cmp.Diff(c.wantMoves, describeMoves(check.Moves)); c.wantMoves != nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDrainIsNotSafeWhereTooLittleIsKnown(t *testing.T) {
	withoutBudgets := viewOf(cacheOf(nodeIn("r1", "a", replica("x", 1)), nodeIn("r1", "b")))
	withoutBudgets.Watching = true
	for want, fleet := range map[reason.DrainFindingKind]placement.Fleet{
		reason.BudgetsUnknown: withoutBudgets,
		reason.PodsUnknown:    viewOf(scenario.Fleet(scenario.Node("a"), scenario.Node("b"))),
	} {
		check, err := whatif.CheckDrain(t.Context(), fleet, whatif.DrainQuery{Nodes: named("a")})
		if err != nil {
			t.Fatal(err)
		}
		if check.Verdict != reason.MayFail || len(check.Findings) != 1 || check.Findings[0].Kind != want {
			t.Errorf("got %+v, want MayFail with a finding of kind %d", check, want)
		}
	}
}

func TestCheckDrainRefusesBadInput(t *testing.T) {
	for want, query := range map[string]whatif.DrainQuery{
		"nodes: give names":     {},
		`the fleet has no node`: {Nodes: named("x")},
		"an outage cannot":      {Nodes: named("a"), Outage: true, Batches: true},
		"maxBatchSize: -1":      {Nodes: named("a"), Batches: true, MaxBatchSize: -1},
		"it needs batches":      {Nodes: named("a"), MaxBatchSize: 1},
	} {
		_, err := whatif.CheckDrain(t.Context(), viewOf(cacheOf(nodeIn("r1", "a"))), query)
		if !errors.Is(err, whatif.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input that says %q", err, want)
		}
	}
}

func TestWhatIfDrainsNamedNodesAndLosesOthers(t *testing.T) {
	nodeA := nodeIn("r1", "a", replica("x", 1))
	nodeA.NodeBuilder = nodeA.Exporter(sample.Machine{Cores: 4, MemoryGiB: 32})
	fleet := viewOf(withBudgets(cacheOf(nodeA, nodeIn("r2", "b")), []int{0}))
	policy := whatif.PolicyChange{Nodes: named("a"), Policy: kubelet.Policy{TopologyPolicy: "none"}}
	for name, c := range map[string]struct {
		change whatif.Scenario
		want   reason.Verdict
	}{
		"by name":     {whatif.Scenario{Remove: []whatif.NodeSelection{named("a")}}, reason.NoFit},
		"a policy":    {whatif.Scenario{Policies: []whatif.PolicyChange{policy}}, reason.NoFit},
		"by unit":     {whatif.Scenario{Remove: []whatif.NodeSelection{{Unit: "r1"}}}, reason.Fits},
		"by selector": {whatif.Scenario{Remove: []whatif.NodeSelection{{LabelSelector: "rack=r1"}}}, reason.Fits},
	} {
		outcome, err := whatif.Apply(t.Context(), fleet, c.change)
		if err != nil {
			t.Fatal(err)
		}
		if outcome.Verdict != c.want || outcome.Advice.Verdict != reason.Fits {
			t.Errorf("%s: got the verdict %d and advice with %d, want %d and advice that fits", name, outcome.Verdict, outcome.Advice.Verdict, c.want)
		}
	}
}

func TestDisplacedPodsKeepTheirNamespaces(t *testing.T) {
	in := func(namespace string) *model.Pod {
		return ofDeployment(scenario.Pod("of-" + namespace).Namespace(namespace))
	}
	// The pod "guard" repels every pod of its own namespace, whatever its labels are.
	guard := ofDeployment(scenario.Pod("guard").Namespace("blue").Avoids("", hostname))
	for name, c := range map[string]struct {
		onB  []*model.Pod
		want []string
	}{
		"no rule tells them apart": {want: []string{"red/of-red", "blue/of-blue"}},
		"a rule tells them apart":  {onB: []*model.Pod{guard}, want: []string{"red/of-red"}},
	} {
		fleet := viewOf(cacheOf(nodeIn("r1", "a", in("red"), in("blue")), nodeIn("r1", "b", c.onB...)))
		outcome, err := whatif.Apply(t.Context(), fleet, whatif.Scenario{Remove: []whatif.NodeSelection{named("a")}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range outcome.Advice.Placements {
			got = append(got, p.Pod.Spec.Namespace+"/"+p.Name)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
