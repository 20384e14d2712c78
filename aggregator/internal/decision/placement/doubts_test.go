package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestGangPrefersASureNodeToATighterOne(t *testing.T) {
	// The node "mixed" has just the two GPUs that the gang needs, but its kubelet may pick the other two.
	nodes := []snapshot{nodeWithGPUs("mixed", [4]string{"8G", "4G", "8G", "4G"}), nodeWithGPUs("sure", [4]string{"8G", "8G", "8G", "8G"})}
	for _, s := range nodes {
		s.Labels["block"] = "b"
	}
	f := fleetOf(t, nodes...)
	defineFabric(f)
	define(f, largeGPUs)
	advice := advise(t, f, `gangs {workers {name: "w" count: 2 containers {name: "app" limits {key: "large" value: "1"}}}}`)
	got := nodesOf(advice.GetPlacements()...)
	if advice.GetVerdict() != fits || !slices.Equal(got, []string{"sure", "sure"}) {
		t.Errorf("got %v on %v, want both workers to fit on the node sure", advice.GetVerdict(), got)
	}
}

func TestSelectorThatFailsOnAnotherNodeDoubtsThePlacement(t *testing.T) {
	slice := func(node, attribute string) string {
		return fmt.Sprintf(`{"kind": "ResourceSlice", "metadata": {"name": %[1]q}, "spec": {"driver": "gpu.example.com",
			"nodeName": %[1]q, "pool": {"name": %[1]q, "resourceSliceCount": 1},
			"devices": [{"name": "gpu", "attributes": {%[2]q: {"string": "H100"}}}]}}`, node, attribute)
	}
	// The class's selector fails on a device that has no attribute "model", which stops the scheduler on every node.
	for attributeOnB, want := range map[string]fmt.Stringer{"model": fits, "product": mayFail} {
		f := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
		define(f, `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: h100},
  spec: {selectors: [{cel: {expression: "device.attributes['gpu.example.com'].model == 'H100'"}}]}}`)
		for _, object := range []string{slice("a", "model"), slice("b", attributeOnB)} {
			must(kube.ReadObject([]byte(object), f.Writer))
		}
		advice := advise(t, f, `resource_claims {name: "c" template: true requests {name: "r" class: "h100"}}`)
		got := nodesOf(advice.GetPlacements()...)
		if advice.GetVerdict() != want || !slices.Equal(got, []string{"a"}) {
			t.Errorf("with the attribute %s on b: got %v on %v, want %v on a", attributeOnB, advice.GetVerdict(), got, want)
		}
	}
}

func TestWarningAboutOrderOutlastsALaterPod(t *testing.T) {
	const bestEffort = `pods {containers {name: "app"}}`
	advice := advise(t, fleetOf(t, node("n", "")), pod(10, 0, "")+pod(4, 0, "")+bestEffort)
	if !strings.Contains(fmt.Sprint(advice.GetWarnings()), "in another order") {
		t.Errorf("got the warnings %q, want one about the order of the first two pods", advice.GetWarnings())
	}
}
