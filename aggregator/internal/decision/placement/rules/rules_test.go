package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/scenario"
	"github.com/headroom/headroom/internal/seeded"
)

// ruleCase is one pod on the first node of a fleet.
type ruleCase struct {
	node   scenario.NodeBuilder
	others []scenario.NodeBuilder
	// pod is a plain pod if it is left out.
	pod     scenario.PodBuilder
	assumed []scenario.PodBuilder
	cluster Cluster
	// want is "passes", or the start of "refused: TEXT" or of "doubted: TEXT".
	want string
}

var (
	plainNode = scenario.Node("n")
	plainPod  = scenario.Pod("p")
)

func checkRule(t *testing.T, rule Rule, cases map[string]ruleCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.pod == (scenario.PodBuilder{}) {
				c.pod = plainPod
			}
			c.cluster.Snapshot = scenario.Fleet(append(c.others, c.node)...).Snapshot()
			c.cluster.StaleBefore = scenario.StaleBefore
			info := c.cluster.NodeInfo("n", c.cluster.Get("n"))
			for _, pod := range c.assumed {
				info.Assumed = append(info.Assumed, pod.PodSet())
			}
			var result Result
			if filter := rule.PreFilter(&c.cluster, c.pod.PodSet()); filter != nil {
				result = filter.Filter(info)
			}
			if got := describe(result); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func describe(result Result) string {
	switch {
	case result.Refusal != nil:
		return "refused: " + result.Refusal.Text
	case result.Doubts != nil:
		return "doubted: " + result.Doubts[0].Message
	}
	return "passes"
}

func TestFirstRefusalHidesDoubtsAndLaterRefusals(t *testing.T) {
	node := plainNode.Watched().Cordoned().Taint("repair", corev1.TaintEffectNoSchedule)
	cluster := &Cluster{Snapshot: scenario.Fleet(node).Snapshot(), Lost: "the watch is down"}
	got := PreFilter(cluster, plainPod.PodSet()).Filter(cluster.NodeInfo("n", cluster.Get("n")))
	if describe(got) != "refused: the node is cordoned" || got.Doubts != nil || !got.Ineligible() {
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
			return n.Label("zone", "a").Running(avoidsWebInZone)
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
	}
	pod := plainPod
	for _, field := range rapid.SliceOfN(rapid.SampledFrom(fields), 0, 3).Draw(t, "pod") {
		pod = pod.With(field)
	}
	return pod
}

func TestIndexGivesTheResultOfAskingEachNode(t *testing.T) {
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
				Lost:     rapid.SampledFrom([]string{"", "", "the watch is down"}).Draw(t, "lost"),
			}
			filters := PreFilter(cluster, drawPod(t).PodSet())
			for row := range cluster.Rows() {
				want := filters.Filter(cluster.NodeInfo(row.Name, row.Node))
				if diff := cmp.Diff(want, filters.FilterRow(row)); diff != "" {
					t.Fatalf("node %s: %s", row.Name, diff)
				}
			}
		}
	})
}
