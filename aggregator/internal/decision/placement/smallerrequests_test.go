package placement_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/internal/seeded"
)

func podOf(cpus, memoryGiB int) string {
	return "pods {" + prototext.Format(sample.Pod{CPUs: cpus, MemoryGiB: memoryGiB}.Spec()) + "}"
}

func TestSmallerRequestComesFromTheNodeThatTakesTheMost(t *testing.T) {
	// The first node has more memory in all, and the second more on one NUMA node.
	f := fleetOf(t,
		sample.Machine{NUMANodes: 4, Cores: 8, MemoryGiB: 384, TopologyPolicy: "restricted"}.Snapshot("closest"),
		sample.Machine{NUMANodes: 1, Cores: 8, MemoryGiB: 1025}.Snapshot("wide"))
	miss := advise(t, f, podOf(8, 2000)).GetNearestMiss()
	if miss.GetNode() != "wide" || len(miss.GetSmaller()) != 1 || miss.GetSmaller()[0].GetFits() != "1Ti" {
		t.Errorf("got %v, want 1Ti of memory on the node wide", miss)
	}
}

func TestSmallerRequestOfFractionalCPUsStaysFractional(t *testing.T) {
	f := fleetOf(t, sample.Machine{NUMANodes: 2, Cores: 8, MemoryGiB: 16, TopologyPolicy: "single-numa-node"}.Snapshot("n"))
	const pod = `pods {name: "p" containers {name: "app" limits [{key: "cpu" value: "99500m"}, {key: "memory" value: "1Gi"}]}}`
	smaller := advise(t, f, pod).GetNearestMiss().GetSmaller()
	if len(smaller) != 1 || smaller[0].GetFits() != "29999m" {
		t.Errorf("got %v, want shared CPUs from both NUMA nodes", smaller)
	}
}

func TestSeveralRequestsAreLoweredOnTheNodeThatHasTheDevices(t *testing.T) {
	var nodes []snapshot
	for i := range 6 {
		nodes = append(nodes, sample.Machine{NUMANodes: 2, Cores: 16, MemoryGiB: 64}.Snapshot(fmt.Sprint("cpu", i)))
	}
	nodes = append(nodes, sample.Machine{NUMANodes: 2, Cores: 4, MemoryGiB: 16, GPUs: 2}.Snapshot("gpu"))
	pod := "pods {" + prototext.Format(sample.Pod{CPUs: 64, MemoryGiB: 64, GPUs: 9}.Spec()) + "}"
	miss := advise(t, fleetOf(t, nodes...), pod).GetNearestMiss()
	if miss.GetNode() != "gpu" || len(miss.GetSmaller()) != 3 {
		t.Errorf("got %v, want three smaller requests on the node gpu", miss)
	}
}

func TestNoLargerAmountFitsThanTheSmallerRequest(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var nodes []snapshot
		for i := range rapid.IntRange(1, 8).Draw(t, "nodes") {
			s := sample.Machine{
				NUMANodes:      rapid.SampledFrom([]int{1, 2, 4}).Draw(t, "NUMA nodes"),
				Cores:          rapid.IntRange(2, 4).Draw(t, "cores"),
				MemoryGiB:      rapid.IntRange(3, 8).Draw(t, "memory"),
				TopologyPolicy: rapid.SampledFrom([]string{"single-numa-node", "restricted", "best-effort"}).Draw(t, "policy"),
			}.Snapshot(fmt.Sprint("n", i))
			sample.Start(s, sample.Pod{Namespace: "ns", Name: "p", CPUs: 2, MemoryGiB: rapid.IntRange(1, 4).Draw(t, "taken")})
			nodes = append(nodes, s)
		}
		f := fleetOf(t, nodes...)
		cpus := 2 * rapid.IntRange(1, 10).Draw(t, "asked cores")
		memory := rapid.IntRange(1, 34).Draw(t, "asked memory")
		miss := advise(t, f, podOf(cpus, memory)).GetNearestMiss()
		if len(miss.GetSmaller()) != 1 {
			return
		}
		smaller := miss.GetSmaller()[0]
		suggested := resource.MustParse(smaller.GetFits())
		larger := map[int]string{}
		if smaller.GetResource() == "cpu" {
			for n := int(suggested.Value()) + 1; n < cpus; n++ {
				larger[n] = podOf(n, memory)
			}
		} else {
			for n := int(suggested.Value()>>30) + 1; n < memory; n++ {
				larger[n] = podOf(cpus, n)
			}
		}
		for n, text := range larger {
			if advise(t, f, text).GetVerdict() == fits {
				t.Fatalf("%d fits, and the suggestion is %v", n, miss)
			}
		}
	})
}
