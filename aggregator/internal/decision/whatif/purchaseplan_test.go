package whatif_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const instanceType = "node.kubernetes.io/instance-type"

// typedNode returns a node with 16 CPUs and some GPUs, and with a pod of one CPU for each of gpusOfPods.
func typedNode(nodeType, rack, name string, gpus int64, gpusOfPods ...int) node {
	n := nodeIn(rack, name)
	n.NodeBuilder = n.Label(instanceType, nodeType).GPUs(gpus)
	for i, count := range gpusOfPods {
		n.pods = append(n.pods, ownedPod("Deployment/web", scenario.Pod(fmt.Sprint(name, "-", i)).CPUs(1).GPUs(count)))
	}
	return n
}

// growing returns the running work of a fleet, which grows by a share of itself in so many days.
func growing(fleet placement.Fleet, share float64, days int) []whatif.Growth {
	work := whatif.RunningWork(fleet.Snapshot)
	for i := range work {
		work[i].Projection = capacity.StatedGrowth(work[i].Now, share*365.25/12/float64(days), days)
	}
	return work
}

func describePlan(plan *whatif.PurchasePlan) string {
	var parts []string
	for _, option := range plan.Options {
		var nodes []string
		for _, n := range option.Nodes {
			nodes = append(nodes, fmt.Sprint(n.Count, " ", n.Type))
		}
		parts = append(parts, strings.Join(nodes, " and "))
	}
	if plan.NeededOn != nil {
		parts = append(parts, fmt.Sprint("day ", *plan.NeededOn))
	}
	for _, work := range plan.Unserved {
		parts = append(parts, "not "+work.Name)
	}
	if plan.Verdict != reason.Fits {
		parts = append(parts, "not enough")
	}
	return strings.Join(parts, ", ")
}

func TestPlanPurchase(t *testing.T) {
	const days = 100
	// Of 16 GPUs, 10 are allocated.
	twoRacks := []node{typedNode("big", "r1", "a", 8, 1, 1, 1, 1, 1), typedNode("big", "r2", "b", 8, 1, 1, 1, 1, 1)}
	withSmall := append([]node{typedNode("small", "r3", "c", 2)}, twoRacks...)
	gangInRack := func(workers int) placement.Query {
		gang := &workload.Gang{Workers: scenario.Pod("w").GPUs(8).Count(workers).Spec(), RequiredLevel: "rack"}
		return placement.Query{Workload: workload.Workload{Gangs: []*workload.Gang{gang}}}
	}
	agent := typedNode("big", "r1", "a", 8)
	agent.pods = append(agent.pods, ownedPod("DaemonSet/agent", scenario.Pod("agent").CPUs(1).GPUs(1)))
	for name, test := range map[string]struct {
		nodes  []node
		growth float64
		query  whatif.PurchaseQuery
		want   string
	}{
		"growth that fits needs nothing": {nodes: twoRacks, growth: 0.6},
		// The seventh new pod is the first without a place, and it is due on day 33.
		"the work triples":                      {nodes: twoRacks, growth: 2, want: "2 big, day 32"},
		"growth stays on its own type":          {nodes: withSmall, growth: 0.7, want: "1 big, day 92"},
		"growth may go to a type that is named": {nodes: withSmall, growth: 1.1, query: whatif.PurchaseQuery{Like: []string{"c"}}, want: "2 small, day 77"},
		"planned work is needed at the date, and each type that is enough is an option": {
			nodes: withSmall,
			query: whatif.PurchaseQuery{Planned: queryFor(scenario.Pod("p").GPUs(2).Count(7))},
			want:  "1 big, 4 small, day 100",
		},
		"with prices the cheapest comes first": {
			nodes: withSmall,
			query: whatif.PurchaseQuery{
				Planned: queryFor(scenario.Pod("p").GPUs(2).Count(7)),
				Prices:  &model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 10}, "small": {PerHour: 2}}},
			},
			want: "4 small, 1 big, day 100",
		},
		"free GPUs on two nodes do not hold one large pod": {
			nodes: twoRacks,
			query: whatif.PurchaseQuery{Waiting: []whatif.WaitingWork{{Name: "ml/Job/j", Workload: queryFor(scenario.Pod("p").GPUs(4)).Workload}}},
			want:  "1 big, day 0",
		},
		"waiting work that fits no type is named, and the rest is planned for": {
			nodes:  twoRacks,
			growth: 2,
			query:  whatif.PurchaseQuery{Waiting: []whatif.WaitingWork{{Name: "ml/Job/j", Workload: queryFor(scenario.Pod("p").GPUs(9)).Workload}}},
			want:   "2 big, day 32, not ml/Job/j",
		},
		"planned work that fits no type fails the plan": {
			nodes: twoRacks,
			query: whatif.PurchaseQuery{Planned: queryFor(scenario.Pod("p").GPUs(9))},
			want:  "not default/p, not enough",
		},
		"the pods of a lost rack need a place": {nodes: twoRacks, query: whatif.PurchaseQuery{Survive: "rack"}, want: "1 big, day 0"},
		"the loss of a new node counts too": {
			nodes: []node{typedNode("big", "r1", "a", 8, 1), typedNode("big", "r2", "b", 8, 1)},
			query: whatif.PurchaseQuery{Survive: "node", Planned: queryFor(scenario.Pod("p").GPUs(8))},
			want:  "2 big, day 100",
		},
		"a gang gets a new rack": {
			nodes: []node{typedNode("big", "r1", "a", 8, 1), typedNode("big", "r1", "b", 8)},
			query: whatif.PurchaseQuery{Planned: gangInRack(2)},
			want:  "2 big, day 100",
		},
		"a new rack is no larger than the fleet's racks": {nodes: twoRacks, query: whatif.PurchaseQuery{Planned: gangInRack(2)}, want: "not default/w, not enough"},
		"a DaemonSet takes a GPU on each new node": {
			nodes: []node{agent},
			query: whatif.PurchaseQuery{Planned: queryFor(scenario.Pod("p").GPUs(1).Count(15))},
			want:  "2 big, day 100",
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := viewOf(cacheOf(test.nodes...))
			query := test.query
			query.Days = days
			query.Growth = growing(fleet, test.growth, days)
			plan, err := whatif.PlanPurchase(t.Context(), fleet, query)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, describePlan(plan)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPlanGivesTheRangeAndTheCost(t *testing.T) {
	fleet := viewOf(cacheOf(typedNode("big", "r1", "a", 8, 4, 4)))
	growth := whatif.RunningWork(fleet.Snapshot)
	growth[0].Projection = capacity.Projection{Low: []float64{8, 12}, Expected: []float64{8, 24}, High: []float64{8, 44}}
	prices := &model.Prices{NodeTypes: map[string]model.NodeTypePrice{"big": {PerHour: 10}}}
	plan, err := whatif.PlanPurchase(t.Context(), fleet, whatif.PurchaseQuery{Days: 1, Growth: growth, Prices: prices})
	if err != nil {
		t.Fatal(err)
	}
	nodes := plan.Options[0].Nodes[0]
	if nodes.Low != 1 || nodes.Count != 2 || nodes.High != 5 || *plan.Options[0].CostPerMonth != 2*10*730 {
		t.Errorf("got %+v for %v, want 2 nodes (1 to 5) for 14600", nodes, *plan.Options[0].CostPerMonth)
	}
}

func TestPlanIgnoresQuotaAndKeepsQueuedWorkToItsFlavors(t *testing.T) {
	fleet := cacheOf(typedNode("big", "r1", "a", 8, 8), typedNode("small", "r2", "b", 2))
	scenario.AddObjects(fleet,
		scenario.Quota("pods: 1"),
		`{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: big}, spec: {nodeLabels: {`+instanceType+`: big}}}`,
		`{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: q, namespace: default}, spec: {clusterQueue: all}}`,
		`{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: all}, spec: {namespaceSelector: {}, resourceGroups: [
			{coveredResources: [nvidia.com/gpu], flavors: [{name: big, resources: [{name: nvidia.com/gpu, nominalQuota: 0}]}]}]}}`,
	)
	planned := queryFor(scenario.Pod("p").GPUs(1))
	planned.Pods[0].Queue = &model.QueueRequest{Name: "q", Workload: "Job/p"}
	plan, err := whatif.PlanPurchase(t.Context(), viewOf(fleet), whatif.PurchaseQuery{Days: 1, Planned: planned})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("1 big, day 1", describePlan(plan)); diff != "" {
		t.Error(diff)
	}
}

// A fleet of this size gets its growth in a few long steps.
func TestEachTypeHasItsOwnDateOnALargeFleet(t *testing.T) {
	var nodes []node
	for i := range 1000 {
		nodes = append(nodes, typedNode("tight", "r", fmt.Sprint("t", i), 8, 2, 2, 1, 1), typedNode("loose", "r", fmt.Sprint("l", i), 8, 2, 1, 1, 1))
	}
	fleet := viewOf(cacheOf(nodes...))
	plan, err := whatif.PlanPurchase(t.Context(), fleet, whatif.PurchaseQuery{Days: 100, Growth: growing(fleet, 0.7, 100)})
	if err != nil {
		t.Fatal(err)
	}
	// 6,000 GPUs reach 8,000 after 47.6 days and end at 10,200. 5,000 reach 8,000 after 85.7 days and end at 8,500.
	got := map[string][2]int{}
	for _, n := range plan.Options[0].Nodes {
		got[n.Type] = [2]int{n.Count, *n.NeededOn}
	}
	if diff := cmp.Diff(map[string][2]int{"tight": {275, 47}, "loose": {63, 85}}, got); diff != "" {
		t.Error(diff)
	}
}
