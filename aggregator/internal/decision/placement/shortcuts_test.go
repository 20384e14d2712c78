package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podRules has one example of each rule that reads other pods or objects.
var podRules = []string{
	`anti_affinity {label_selector: "app=web" topology_key: "kubernetes.io/hostname"}`,
	`anti_affinity {label_selector: "app=web" topology_key: "zone"}`,
	`anti_affinity {label_selector: "app=db" topology_key: "rack"}`,
	`anti_affinity {label_selector: "app=web" topology_key: "zone" weight: 5}`,
	`affinity {label_selector: "app=web" topology_key: "zone"}`,
	`affinity {label_selector: "app=db" topology_key: "rack"}`,
	`spread {label_selector: "app=web" topology_key: "zone" max_skew: 1}`,
	`spread {label_selector: "app=web" topology_key: "rack" max_skew: 2 min_domains: 3}`,
	`spread {label_selector: "app=web" topology_key: "kubernetes.io/hostname" max_skew: 1 schedule_anyway: true}`,
	prefersZone2,
	`volumes {name: "local" template {storage_class: "local" bytes: 1}}`,
	`volumes {name: "zonal" template {storage_class: "zonal" bytes: 1}}`,
	`priority_class: "system-node-critical"`,
	`update {workload: "Deployment/web" strategy: "RollingUpdate" max_unavailable: 1}`,
}

func drawFleetWithRules(t *rapid.T) adviceCase {
	residents := podList(
		webPod.CPUs(4).OwnedBy("Deployment/web", oldTemplate),
		dbPod.CPUs(8),
		dbPod.Terminating(),
		dbPod.Avoids("app=web", "rack"),
	)
	c := adviceCase{objects: []string{scenario.LocalClass, zonalImmediateClass}}
	for i := range rapid.IntRange(2, 9).Draw(t, "nodes") {
		name := fmt.Sprint("n", i)
		node := scenario.Node(name).Label("block", "x").Label("rack", fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "rack")))
		if zone := rapid.SampledFrom([]string{"1", "1", "2", "2", ""}).Draw(t, "zone"); zone != "" {
			node = node.Label("zone", zone)
		}
		if rapid.Bool().Draw(t, "has an exporter") {
			node = node.Exporter(sample.Machine{Cores: 4, MemoryGiB: 32})
		}
		if rapid.Bool().Draw(t, "has a pod") {
			node = node.Running(rapid.SampledFrom(residents).Draw(t, "resident").With(fmt.Sprintf("name: %q", "on-"+name)))
		}
		if rapid.Bool().Draw(t, "has a volume") {
			c.objects = append(c.objects, scenario.LocalVolume(name, name, "1Gi"))
		}
		c.nodes = append(c.nodes, node)
	}
	if rapid.IntRange(0, 4).Draw(t, "quota") == 4 {
		c.objects = append(c.objects, scenario.Quota("pods: 6"))
	}
	return c
}

func drawPodWithRules(t *rapid.T, rules []string) scenario.PodBuilder {
	pod := webPod.CPUs(rapid.SampledFrom([]int{2, 6, 12}).Draw(t, "cpus"))
	isSame := func(rule string) string { return rule }
	for _, rule := range rapid.SliceOfNDistinct(rapid.SampledFrom(rules), 1, 3, isSame).Draw(t, "rules") {
		pod = pod.With(rule)
	}
	return pod
}

func TestShortcutsEqualAskingEveryNodeUnderPodRules(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c := drawFleetWithRules(t)
		c.pods = podList(drawPodWithRules(t, podRules).Count(rapid.IntRange(1, 6).Draw(t, "count")))
		c.strategy = rapid.SampledFrom([]placement.Strategy{placement.Pack, placement.Spread}).Draw(t, "strategy")
		slow := c.request()
		slow.AskEveryNode()
		if diff := cmp.Diff(answer(slow), answer(c.request()), protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAdviceAgreesWithTheCountOfFitsUnderPodRules(t *testing.T) {
	// A count is of the room that is free now, so the pod must neither preempt nor replace other pods.
	evicts := func(rule string) bool {
		return strings.HasPrefix(rule, "priority_class") || strings.HasPrefix(rule, "update")
	}
	withoutEvictions := slices.DeleteFunc(slices.Clone(podRules), evicts)
	seeded.Check(t, func(t *rapid.T) {
		c := drawFleetWithRules(t)
		pod := drawPodWithRules(t, withoutEvictions)
		c.pods = podList(pod)
		counted := must(placement.CountFits(t.Context(), c.request())).Pods[0]
		verdictOn := func(count int) headroomv1.Verdict {
			c.pods = podList(pod.Count(count))
			return answer(c.request()).GetVerdict()
		}
		if got := verdictOn(counted.Possible + 1); got != noFit {
			t.Fatalf("%d copies are possible, and one more got %v", counted.Possible, got)
		}
		if counted.Sure > 0 && verdictOn(counted.Sure) == noFit {
			t.Fatalf("%d copies are sure, and that many got NO_FIT", counted.Sure)
		}
	})
}
