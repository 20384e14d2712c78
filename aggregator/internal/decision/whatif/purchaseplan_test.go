package whatif_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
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
	switch plan.Verdict {
	case reason.NoFit:
		parts = append(parts, "not enough")
	case reason.MayFail:
		parts = append(parts, "in doubt")
	default:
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
	labelled := func(n node, key, value string) node {
		n.NodeBuilder = n.Label(key, value)
		return n
	}
	full := func(name string) node { return typedNode("big", "r", name, 8, 8) }
	waitingFor := func(key, value string) whatif.PurchaseQuery {
		work := queryFor(scenario.Pod("p").GPUs(8).Count(4).With(fmt.Sprintf("nodeSelector: {%s: %s}", key, value)))
		return whatif.PurchaseQuery{Waiting: []whatif.WaitingWork{{Name: "ml/Job/j", Workload: work.Workload}}}
	}
	const zone = corev1.LabelTopologyZone
	cordoned := full("a")
	cordoned.NodeBuilder = cordoned.Cordoned()
	// Only the pod of 4 GPUs has no place after the loss of its node, and that node is not the busiest.
	fragmented := []node{typedNode("big", "r", "z", 8, 4)}
	for i := range 7 {
		fragmented = append(fragmented, typedNode("big", "r", fmt.Sprint("n", i), 8, 1, 1, 1, 1, 1))
	}
	for name, test := range map[string]struct {
		nodes  []node
		growth float64
		query  whatif.PurchaseQuery
		want   string
	}{
		"growth that fits needs nothing": {nodes: twoRacks, growth: 0.6},
		// The seventh new pod is the first without a place, and it is due after day 30.
		"the work triples":                      {nodes: twoRacks, growth: 2, want: "2 big, day 30"},
		"growth stays on its own type":          {nodes: withSmall, growth: 0.7, want: "1 big, day 85"},
		"growth may go to a type that is named": {nodes: withSmall, growth: 1.1, query: whatif.PurchaseQuery{Like: []string{"c"}}, want: "2 small, day 72"},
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
			want:   "2 big, day 30, not ml/Job/j, in doubt",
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
		"large pods grow beside small ones": {
			// The new pods are one of 8 GPUs and one of 1, and only 6 GPUs are free.
			nodes:  []node{full("a"), full("b"), typedNode("big", "r", "c", 8, 1, 1)},
			growth: 0.5,
			want:   "1 big, day 0",
		},
		"work that selects a zone gets nodes in that zone": {
			nodes: []node{labelled(full("a"), zone, "a"), labelled(full("b"), zone, "b"), labelled(full("c"), zone, "c")},
			query: waitingFor(zone, "c"),
			want:  "4 big in c, day 0",
		},
		"work that selects a pool gets nodes of that pool": {
			nodes: []node{labelled(full("a"), "pool", "a"), labelled(full("b"), "pool", "b")},
			query: waitingFor("pool", "b"),
			want:  "4 big with pool=b, day 0",
		},
		"a type can be bought although its nodes are cordoned":  {nodes: []node{cordoned}, query: waitingFor(instanceType, "big"), want: "4 big, day 0"},
		"the loss of a node that is not the busiest counts too": {nodes: fragmented, query: whatif.PurchaseQuery{Survive: "node"}, want: "1 big, day 0"},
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

func TestPlanForATypeThatIsIdleAtTheMoment(t *testing.T) {
	fleet := viewOf(cacheOf(typedNode("big", "r1", "a", 8)))
	growth := whatif.RunningWork(fleet.Snapshot)
	peaks := []float64{8, 20}
	growth[0].Projection = capacity.Projection{Low: peaks, Expected: peaks, High: peaks}
	plan, err := whatif.PlanPurchase(t.Context(), fleet, whatif.PurchaseQuery{Days: 1, Growth: growth})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("2 big, day 0", describePlan(plan)); diff != "" {
		t.Error(diff)
	}
}

func TestPlanSurvivesTheLossOfAZoneWithItsNewNodes(t *testing.T) {
	// Zone a has one node and zone b has two. All three are full, and each zone must be able to hold all of the work.
	nodes := []node{typedNode("big", "r1", "a1", 8, 8), typedNode("big", "r2", "b1", 8, 8), typedNode("big", "r2", "b2", 8, 8)}
	for i := range nodes {
		nodes[i].NodeBuilder = nodes[i].Label(corev1.LabelTopologyZone, nodes[i].name[:1])
	}
	fleet := cacheOf(nodes...)
	fleet.Define(&model.Definition{
		Ref:      model.Ref{Kind: "Topology", Name: "zones"},
		Manifest: []byte("{}"),
		Topology: &network.Topology{Name: "zones", Levels: []network.Level{
			{Name: "zone", Label: corev1.LabelTopologyZone},
			{Name: network.NodeLevel, Label: corev1.LabelHostname},
		}},
	})
	plan, err := whatif.PlanPurchase(t.Context(), viewOf(fleet), whatif.PurchaseQuery{Days: 1, Survive: "zone"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("3 big, day 0", describePlan(plan)); diff != "" {
		t.Error(diff)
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
