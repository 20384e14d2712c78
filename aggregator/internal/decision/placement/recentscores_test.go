package placement_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/internal/seeded"
)

func TestManyPodSetsGetTheAdviceOfAskingEveryNode(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c := drawFleetWithRules(t)
		c.nodes[0] = rapid.SampledFrom([]scenario.NodeBuilder{c.nodes[0], c.nodes[0].Stale(), c.nodes[0].Cordoned()}).Draw(t, "first node")
		// With more sets than are searched together, the answer comes from placing the sets in order.
		for i := range rapid.IntRange(13, 20).Draw(t, "pod sets") {
			pod := webPod.With(fmt.Sprintf("name: \"p%d\"", i)).CPUs(rapid.SampledFrom([]int{1, 1, 2, 5}).Draw(t, "cpus"))
			if rapid.IntRange(0, 3).Draw(t, "has a rule") == 3 {
				pod = pod.With(rapid.SampledFrom(append(podRules, `node_selector {key: "rack" value: "1"}`)).Draw(t, "rule"))
			}
			c.pods = append(c.pods, pod.Count(rapid.IntRange(1, 3).Draw(t, "count")))
		}
		c.strategy = rapid.SampledFrom([]placement.Strategy{
			placement.Pack, placement.Spread, placement.LeastNUMA, placement.LeastFragmentation,
		}).Draw(t, "strategy")

		slow := c.request()
		slow.AskEveryNode()
		if diff := cmp.Diff(answer(slow), answer(c.request()), protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestCountsWithoutReasonsEqualTheWholeCounts(t *testing.T) {
	countsOf := func(fits *placement.Fits) []string {
		pod := fits.Pods[0]
		counts := []string{fmt.Sprint(pod.Sure, pod.Possible, fits.Warnings)}
		for _, node := range pod.Nodes {
			counts = append(counts, fmt.Sprint(node.Node.Name, " ", node.Sure, node.Possible))
		}
		return counts
	}
	seeded.Check(t, func(t *rapid.T) {
		c := drawFleetWithRules(t)
		c.nodes[0] = rapid.SampledFrom([]scenario.NodeBuilder{c.nodes[0], c.nodes[0].Stale(), c.nodes[0].Cordoned()}).Draw(t, "first node")
		c.pods = podList(rapid.SampledFrom(podList(webPod.CPUs(3), drawPodWithRules(t, podRules))).Draw(t, "pod"))

		want := countsOf(must(placement.CountFits(t.Context(), c.request())))
		got := countsOf(must(placement.CountFitsWithoutReasons(t.Context(), c.request())))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}
