package whatif_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
)

const hostname = "kubernetes.io/hostname"

func webPod(name string) scenario.PodBuilder { return scenario.Pod(name).Label("app", "web") }

func ofDeployment(pod scenario.PodBuilder) *model.Pod {
	return ownedPod("Deployment/web", pod.With("created: true"))
}

// volumeOnA has the claim "data" and its volume, which only the node "a" reaches.
var volumeOnA = []string{scenario.BoundClaim("data", "disk"), scenario.LocalVolume("disk", "a", "1Gi")}

func TestWhatIfKeepsPodRules(t *testing.T) {
	removeA := whatif.Scenario{Remove: []whatif.NodeSelection{{Names: []string{"a"}}}}
	alone := func(name string) *model.Pod { return ofDeployment(webPod(name).Avoids("app=web", hostname)) }
	spread := func(name string) *model.Pod { return ofDeployment(webPod(name).Spreads("app=web", "rack")) }
	for name, c := range map[string]struct {
		nodes        []node
		objects      []string
		change       whatif.Scenario
		wantPlaces   []string
		wantUnplaced []string
	}{
		"a displaced pod avoids the other replicas": {
			nodes:      []node{nodeIn("r1", "a", alone("x")), nodeIn("r1", "b", alone("y")), nodeIn("r2", "c")},
			change:     removeA,
			wantPlaces: []string{"x on c"},
		},
		"every other node has a replica": {
			nodes:        []node{nodeIn("r1", "a", alone("x")), nodeIn("r1", "b", alone("y"))},
			change:       removeA,
			wantUnplaced: []string{"default/x"},
		},
		"only the displaced pod with the label is repelled": {
			nodes:        []node{nodeIn("r1", "a", replica("x", 1), ofDeployment(webPod("y"))), nodeIn("r1", "b", ofDeployment(scenario.Pod("db").Avoids("app=web", hostname)))},
			change:       removeA,
			wantPlaces:   []string{"x on b"},
			wantUnplaced: []string{"default/y"},
		},
		"a removed rack is no longer a domain": {
			nodes:      []node{nodeIn("r1", "a", spread("x")), nodeIn("r2", "b", spread("y"))},
			change:     removeA,
			wantPlaces: []string{"x on b"},
		},
		"a local volume goes away with its node": {
			nodes:        []node{nodeIn("r1", "a", ofDeployment(webPod("x").Mounts("data"))), nodeIn("r1", "b")},
			objects:      volumeOnA,
			change:       removeA,
			wantUnplaced: []string{"default/x"},
		},
		"a displaced pod takes over its own share of a quota": {
			nodes:      []node{nodeIn("r1", "a", ofDeployment(webPod("x"))), nodeIn("r1", "b")},
			objects:    []string{scenario.Manifest("ResourceQuota", "quota", "spec: {hard: {pods: 1}}, status: {used: {pods: 1}}")},
			change:     removeA,
			wantPlaces: []string{"x on b"},
		},
		"a displaced pod still counts against a quota that has no status": {
			nodes:      []node{nodeIn("r1", "a", ofDeployment(webPod("x"))), nodeIn("r1", "b")},
			objects:    []string{scenario.Quota("pods: 1")},
			change:     whatif.Scenario{Remove: removeA.Remove, Query: queryFor(webPod("new"))},
			wantPlaces: []string{"x on b"},
		},
		"a pod on a node whose exporter is silent still repels": {
			nodes: []node{
				nodeIn("r1", "a", ofDeployment(webPod("x").Avoids("app=web", "rack"))),
				nodeIn("r2", "b"),
				{NodeBuilder: nodeIn("r2", "silent").Stale().Running(webPod("y"))},
			},
			change:       removeA,
			wantUnplaced: []string{"default/x"},
		},
		"each added node is a host of its own": {
			nodes: []node{nodeIn("r1", "a", alone("x"))},
			change: whatif.Scenario{
				Add:   []whatif.NodeAddition{{Like: "a", Count: 2}},
				Query: queryFor(webPod("new").Avoids("app=web", hostname).Count(2)),
			},
			wantPlaces: []string{"new-0 on new-a-1", "new-1 on new-a-2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := cacheOf(c.nodes...)
			scenario.AddObjects(fleet, c.objects...)
			outcome, err := whatif.Apply(t.Context(), viewOf(fleet), c.change)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.wantPlaces, placesOf(outcome.Advice)); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(c.wantUnplaced, outcome.UnplacedPods); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMakeRoomKeepsPodRules(t *testing.T) {
	inRack1 := scenario.Pod("new").With(`node_selector {key: "rack" value: "r1"}`)
	wholeNode := inRack1.CPUs(16)
	alone := func(name string) *model.Pod { return ofDeployment(webPod(name).Avoids("app=web", hostname)) }
	x := ofDeployment(webPod("x"))
	for name, c := range map[string]struct {
		nodes     []node
		objects   []string
		pod       scenario.PodBuilder
		wantMoves []string
	}{
		"a pod moves to a node without another replica": {
			nodes:     []node{nodeIn("r1", "a", alone("x")), nodeIn("r2", "b", alone("y")), nodeIn("r2", "c")},
			pod:       wholeNode,
			wantMoves: []string{"default/x from a to c"},
		},
		"every other node has a replica": {nodes: []node{nodeIn("r1", "a", alone("x")), nodeIn("r2", "b", alone("y"))}, pod: wholeNode},
		"two pods that repel each other cannot move to one node": {
			nodes: []node{nodeIn("r1", "a", x, ofDeployment(scenario.Pod("db").Avoids("app=web", "zone"))), nodeIn("r2", "b").inZone("1")},
			pod:   wholeNode,
		},
		"a pod stays with its local volume": {
			nodes:   []node{nodeIn("r1", "a", ofDeployment(webPod("x").Mounts("data"))), nodeIn("r2", "b")},
			objects: volumeOnA,
			pod:     wholeNode,
		},
		"the pod that the new pod avoids moves": {
			nodes:     []node{nodeIn("r1", "a", replica("other", 1), x), nodeIn("r2", "b")},
			pod:       inRack1.Avoids("app=web", hostname),
			wantMoves: []string{"default/x from a to b"},
		},
		"a pod that could preempt gets a plan without victims": {
			nodes:     []node{nodeIn("r1", "a", x), nodeIn("r2", "b")},
			pod:       wholeNode.Priority(100),
			wantMoves: []string{"default/x from a to b"},
		},
		"no move frees a quota": {
			nodes:   []node{nodeIn("r1", "a", x), nodeIn("r2", "b")},
			objects: []string{scenario.Quota("pods: 1")},
			pod:     wholeNode,
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := cacheOf(c.nodes...)
			scenario.AddObjects(fleet, c.objects...)
			plan, err := whatif.MakeRoom(t.Context(), viewOf(fleet), queryFor(c.pod), 0)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.wantMoves, movesOf(plan)); diff != "" {
				t.Error(diff)
			}
			if plan.Advice.AllPlaced() != (c.wantMoves != nil) {
				t.Errorf("the pod is placed: %t", plan.Advice.AllPlaced())
			}
		})
	}
}

func (n node) inZone(zone string) node {
	n.NodeBuilder = n.Label("zone", zone)
	return n
}
