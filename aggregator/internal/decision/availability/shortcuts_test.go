package availability

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/seeded"
)

// drawNode adds or replaces a node. Nodes have one of few sizes, so that many differ only in what their pods leave free.
func drawNode(t *rapid.T, fleet *cache.Cache, name, policy string) {
	pods := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sample.Pod {
		return sample.Pod{
			Namespace: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "namespace"),
			CPUs:      rapid.IntRange(1, 8).Draw(t, "CPUs"),
			MemoryGiB: rapid.SampledFrom([]int{1, 1, 6, 14}).Draw(t, "memory"),
			GPUs:      rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "GPUs"),
		}
	}), 0, 4).Draw(t, "pods")
	if name[0] == 't' {
		node := scenario.Node(name).GPUs(4)
		for i, pod := range pods {
			node = node.Running(scenario.Pod(fmt.Sprint(name, "-", i)).Namespace(pod.Namespace).CPUs(pod.CPUs).GPUs(pod.GPUs))
		}
		node.AddTo(fleet.Writer)
		return
	}
	snapshot := sample.Machine{Cores: 6, MemoryGiB: 16, GPUs: 2, GPUModel: "H100", TopologyPolicy: policy}.Snapshot(name)
	for i, pod := range pods {
		pod.Name = fmt.Sprint(name, "-", i)
		sample.Start(snapshot, pod) // A pod that does not fit is left out.
	}
	report, err := nodereport.New(snapshot)
	if err == nil {
		err = fleet.SetReport(report, 1, scenario.Now)
	}
	if err != nil {
		t.Fatal(err)
	}
	addNICs(fleet, name, rapid.IntRange(0, 2).Draw(t, "NICs"))
}

func drawClass(t *rapid.T, name string) *model.Definition {
	requirement := rapid.SampledFrom([]class.Requirement{
		{Key: "model", Operator: "Exists"},
		{Key: "model", Operator: "DoesNotExist"},
		{Key: "numaNode", Operator: "In", Values: []string{"0"}},
		{Key: "numaNode", Operator: "NotIn", Values: []string{"0"}},
	}).Draw(t, "requirement")
	selector, err := class.NewSelector("", []class.SelectorTerm{{requirement}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return definitionOf(name, selector)
}

// plainClass is a class's availability in a form that can be compared.
type plainClass struct {
	Counts     Counts
	Nodes      []NodeCounts
	Namespaces map[string]Counts
	// Overlaps has the total and the free amount, by the other class's name.
	Overlaps map[string][2]float64
}

// countPlainly counts one class device by device, and probes every node.
func countPlainly(fleet placement.Fleet, companion Companion, c *class.Class) plainClass {
	result := plainClass{Namespaces: map[string]Counts{}, Overlaps: map[string][2]float64{}}
	for node := range fleet.From("") {
		var own Counts
		for i := range node.Devices {
			item := &node.Devices[i]
			counts := countItem(item, class.NewLedger(node.Devices))
			own.addAs(item.In(c), counts)
			if item.In(c) != class.Yes {
				continue
			}
			for _, holding := range item.Holdings {
				addUse(result.Namespaces, holding.Namespace, Counts{Exclusive: float64(item.Share(holding.Use))})
			}
			for _, other := range fleet.Classes() {
				if other.Name != c.Name && item.In(other) == class.Yes {
					sum := result.Overlaps[other.Name]
					result.Overlaps[other.Name] = [2]float64{sum[0] + counts.Total, sum[1] + counts.Free}
				}
			}
		}
		if own.Free > 0 {
			own.Obtainable = newProber(companion, fleet.Snapshot).probe(node, c)
		}
		if own.Total > 0 {
			result.Counts.add(own)
			result.Nodes = append(result.Nodes, NodeCounts{Node: node.Name, Counts: own})
		}
	}
	return result
}

func TestSharedCountsEqualCountingEachClassOnEachNode(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy := rapid.SampledFrom([]string{"single-numa-node", "restricted", "best-effort", "none"}).Draw(t, "policy")
		companion := Companion{
			CPU:    rapid.SampledFrom([]string{"", "2", "3", "500m"}).Draw(t, "CPU"),
			Memory: rapid.SampledFrom([]string{"1Gi", "5Gi"}).Draw(t, "memory"),
		}
		names := []string{"e1", "e2", "e3", "e4", "e5", "t1", "t2", "t3"}
		fleet := cache.New()
		for _, name := range names {
			drawNode(t, fleet, name, policy)
		}
		counter := NewCounter(companion)
		for round := range 3 {
			if round < 2 {
				fleet.Define(drawClass(t, "x"), drawClass(t, fmt.Sprint("y", round)))
			} else {
				drawNode(t, fleet, rapid.SampledFrom(names).Draw(t, "changed node"), policy)
			}
			classes, err := counter.Count(t.Context(), fleetOf(fleet))
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range classes {
				got := plainClass{Counts: c.Counts, Nodes: c.ByNode(), Namespaces: c.Namespaces, Overlaps: map[string][2]float64{}}
				for _, overlap := range c.Overlaps {
					got.Overlaps[overlap.Other.Name] = [2]float64{overlap.Total, overlap.Free}
				}
				if diff := cmp.Diff(countPlainly(fleetOf(fleet), companion, c.Class), got); diff != "" {
					t.Fatalf("class %s: %s", c.Name, diff)
				}
			}
		}
	})
}

func TestRedefiningAClassGivesTheFactsOfANewMerge(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fleet := cache.New()
		drawNode(t, fleet, "e", "single-numa-node")
		drawNode(t, fleet, "t", "")
		gpuNode("p").Running(scenario.Pod("pending").CPUs(1).GPUs(1).Priority(5)).Cordoned().AddTo(fleet.Writer)
		fleet.Define(drawClass(t, "x"))
		fleet.Define(drawClass(t, "x"), drawClass(t, "y"))

		snapshot := fleet.Snapshot()
		nodes := slices.Collect(snapshot.From(""))
		for _, node := range nodes {
			merged := model.NewNode(node.Name, node.Sources, snapshot.Catalog, func(model.PoolName) bool { return true })
			// A kubelet with pending pods holds functions, which never compare as equal. Its signature is still compared.
			if node.Name == "p" && node.Kubelet != nil {
				merged.Kubelet = node.Kubelet
			}
			if !reflect.DeepEqual(merged.Facts, node.Facts) {
				t.Fatalf("node %s: got %+v, want %+v", node.Name, node.Facts, merged.Facts)
			}
		}
	})
}
