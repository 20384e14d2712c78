package rules

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/internal/seeded"
)

// ruleCase is one pod on the first node of a fleet.
type ruleCase struct {
	node   scenario.NodeBuilder
	others []scenario.NodeBuilder
	// pod is a plain pod if it is left out.
	pod     scenario.PodBuilder
	assumed []scenario.PodBuilder
	// earlier has the node of each replica of the pod that the request has placed already.
	earlier []string
	// objects has manifests. They are all that a watched cluster has, unless fromFiles is set.
	objects   []string
	fromFiles bool
	cluster   Cluster
	// want is the cause of the refusal, or else the first doubt. It is nil if the node passes.
	want any
}

var (
	plainNode = scenario.Node("n")
	plainPod  = scenario.Pod("p")

	// inZoneA is the node that a case asks about. Its neighbour is in the same zone.
	inZoneA   = plainNode.Label("zone", "a")
	neighbour = scenario.Node("neighbour").Label("zone", "a")
	inZoneB   = scenario.Node("far").Label("zone", "b")
	webPod    = scenario.Pod("web").Label("app", "web")
	dbPod     = scenario.Pod("db").Label("app", "db")

	errWatchDown = errors.New("the watch is down")
)

func nodeList(list ...scenario.NodeBuilder) []scenario.NodeBuilder { return list }

func checkRule(t *testing.T, rule Rule, cases map[string]ruleCase) {
	t.Helper()
	if !slices.Contains(all, rule) {
		t.Errorf("%T is not in the list of rules", rule)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.pod == (scenario.PodBuilder{}) {
				c.pod = plainPod
			}
			fleet := scenario.Fleet(append(c.others, c.node)...)
			scenario.AddObjects(fleet, c.objects...)
			if !c.fromFiles {
				scenario.WatchAllKinds(fleet)
			}
			c.cluster.Snapshot = fleet.Snapshot()
			c.cluster.StaleBefore = scenario.StaleBefore
			info := c.cluster.NodeInfo("n", c.cluster.Get("n"))
			for _, pod := range c.assumed {
				info.Assumed = append(info.Assumed, pod.PodSet())
			}
			var result Result
			filters := &Filters{cluster: &c.cluster, pod: c.pod.PodSet()}
			filter := rule.PreFilter(&c.cluster, filters.pod)
			filters.add(filter)
			for _, node := range c.earlier {
				filters.Count(filters.Place(c.cluster.Number(node)), 1)
			}
			if filter != nil {
				result = filter.Filter(info)
			}
			if got := firstReason(result); got != c.want {
				t.Errorf("got %#v, want %#v", got, c.want)
			}
		})
	}
}

func firstReason(result Result) any {
	switch {
	case result.Refusal != nil:
		return result.Refusal.Cause
	case result.Doubts != nil:
		return result.Doubts[0]
	}
	return nil
}

func TestFirstRefusalHidesDoubtsAndLaterRefusals(t *testing.T) {
	node := plainNode.Watched().Cordoned().Taint("repair", corev1.TaintEffectNoSchedule)
	cluster := &Cluster{Snapshot: scenario.Fleet(node).Snapshot(), Lost: errWatchDown}
	got := PreFilter(cluster, plainPod.PodSet()).Filter(cluster.NodeInfo("n", cluster.Get("n")))
	if firstReason(got) != (Cordoned{}) || got.Doubts != nil || !got.Ineligible() {
		t.Errorf("got %+v", got)
	}
}

func drawNode(t *rapid.T, name string) scenario.NodeBuilder {
	changes := []func(scenario.NodeBuilder) scenario.NodeBuilder{
		scenario.NodeBuilder.Cordoned,
		scenario.NodeBuilder.NotReady,
		scenario.NodeBuilder.Watched,
		scenario.NodeBuilder.OnlyReported,
		scenario.NodeBuilder.LinuxHost,
		func(n scenario.NodeBuilder) scenario.NodeBuilder { return n.Label("zone", "a").Label("size", "4") },
		func(n scenario.NodeBuilder) scenario.NodeBuilder { return n.Label("zone", "b").Label("size", "9") },
		func(n scenario.NodeBuilder) scenario.NodeBuilder { return n.Label("zone", "") },
		func(n scenario.NodeBuilder) scenario.NodeBuilder {
			return n.Taint("repair", corev1.TaintEffectNoSchedule)
		},
		func(n scenario.NodeBuilder) scenario.NodeBuilder {
			return n.Taint("evict", corev1.TaintEffectNoExecute)
		},
		func(n scenario.NodeBuilder) scenario.NodeBuilder {
			return n.Taint(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)
		},
		func(n scenario.NodeBuilder) scenario.NodeBuilder {
			return n.Label("zone", "a").Running(scenario.Pod("db").With(`anti_affinity {topology_key: "zone" label_selector: "app=web"}`))
		},
	}
	node := scenario.Node(name)
	for _, change := range rapid.SliceOfN(rapid.SampledFrom(changes), 0, 2).Draw(t, "node") {
		node = change(node)
	}
	return node
}

func drawPod(t *rapid.T) scenario.PodBuilder {
	fields := []string{
		`node_name: "n1"`,
		`needs_kubelet: true`,
		`labels {key: "app" value: "web"}`,
		`tolerations {operator: "Exists"}`,
		`tolerations {key: "repair" operator: "Exists"}`,
		`node_selector {key: "zone" value: "a"}`,
		`node_selector {key: "zone" value: ""}`,
		`node_affinity {match_expressions {key: "zone" operator: "NotIn" values: "a"}}`,
		`node_affinity {match_expressions {key: "zone" operator: "DoesNotExist"}}`,
		`node_affinity {match_expressions {key: "zone" operator: "Exists"} match_expressions {key: "size" operator: "Gt" values: "5"}}`,
		`node_affinity {match_fields {key: "metadata.name" operator: "In" values: "n2"}}`,
		`node_affinity {}`,
		`spread {topology_key: "zone" label_selector: "app=web" max_skew: 1}`,
	}
	pod := plainPod
	for _, field := range rapid.SliceOfN(rapid.SampledFrom(fields), 0, 3).Draw(t, "pod") {
		pod = pod.With(field)
	}
	return pod
}

func TestEveryNodeThatIsNoSuspectPasses(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fleet := scenario.Fleet()
		for range 12 {
			name := fmt.Sprint("n", rapid.IntRange(0, 5).Draw(t, "name"))
			if rapid.IntRange(0, 7).Draw(t, "delete") == 7 {
				fleet.DeleteNode(name, scenario.Now)
			} else {
				drawNode(t, name).AddTo(fleet.Writer)
			}
			cluster := &Cluster{
				Snapshot: fleet.Snapshot(),
				Watching: rapid.Bool().Draw(t, "watching"),
				Lost:     rapid.SampledFrom([]error{nil, nil, errWatchDown}).Draw(t, "lost"),
			}
			filters := PreFilter(cluster, drawPod(t).PodSet())
			for row := range cluster.Rows() {
				result := filters.Filter(cluster.NodeInfo(row.Name, row.Node))
				if !result.Passed() && !filters.Suspects().Test(uint(row.Number)) {
					t.Fatalf("node %s is no suspect, and got %#v", row.Name, firstReason(result))
				}
			}
		}
	})
}
