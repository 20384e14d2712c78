package availability

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

const (
	one    = class.One
	driver = "nic.example.com"
)

// gpuNode has two GPUs on each NUMA node. Pods can have two CPUs of the first NUMA node, and four of the second.
func gpuNode(name string) scenario.NodeBuilder {
	return scenario.Node(name).Exporter(sample.Machine{Cores: 2, MemoryGiB: 16, GPUs: 2, GPUModel: "H100"})
}

// addNICs adds DRA devices named nic0 and so on. If node is empty, every node reaches them.
func addNICs(fleet *cache.Cache, node string, count int) {
	slice := &model.Slice{Pool: model.PoolName{Driver: driver, Name: "pool-" + node}}
	for i := range count {
		id := fmt.Sprint("nic", i)
		device := &class.Device{Resource: driver, Pool: slice.Pool.Name, ID: id, Origin: class.DRA, Units: 1, Spec: &resourcev1.Device{Name: id}}
		slice.Devices = append(slice.Devices, model.SliceDevice{Device: device, Node: node})
	}
	fleet.SetSlice("slice-"+node, slice)
}

func definitionOf(name string, selector *class.Selector) *model.Definition {
	return &model.Definition{
		Ref:      model.Ref{Kind: class.ResourceClass, Name: name},
		Manifest: []byte("{}"),
		Class:    &class.Class{Kind: class.ResourceClass, Name: name, Selector: selector},
	}
}

func fleetOf(fleet *cache.Cache) placement.Fleet {
	return placement.Fleet{Snapshot: fleet.Snapshot(), StaleBefore: scenario.StaleBefore}
}

func newCounter(cpu string) *Counter { return NewCounter(Companion{CPU: cpu, Memory: "1Gi"}) }

// countClass returns the availability of the class with a name.
func countClass(t *testing.T, counter *Counter, fleet *cache.Cache, name string) *Class {
	t.Helper()
	classes, err := counter.Count(t.Context(), fleetOf(fleet))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range classes {
		if c.Name == name {
			return c
		}
	}
	t.Fatalf("there is no class %s", name)
	return nil
}

func TestFreeDevicesAreObtainableOnlyWithACompanion(t *testing.T) {
	for name, c := range map[string]struct {
		node scenario.NodeBuilder
		cpu  string
		want Obtainable
	}{
		"every GPU has a CPU beside it":  {gpuNode("a"), "1", Obtainable{4 * one, 2 * one, 2 * one}},
		"one NUMA node runs out of CPUs": {gpuNode("a"), "2", Obtainable{3 * one, 2 * one, 2 * one}},
		"no NUMA node has enough CPUs":   {gpuNode("a"), "5", Obtainable{}},
		"a cordoned node":                {gpuNode("a").Cordoned(), "1", Obtainable{}},
		"a stale node":                   {gpuNode("a").Stale(), "1", Obtainable{}},
	} {
		got := countClass(t, newCounter(c.cpu), scenario.Fleet(c.node), sample.GPU)
		if diff := cmp.Diff(Counts{Total: 4 * one, Free: 4 * one, Obtainable: c.want}, got.Counts); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestCounterFollowsTheFleet(t *testing.T) {
	fleet := scenario.Fleet(gpuNode("a"), gpuNode("b"))
	counter := newCounter("1")
	countClass(t, counter, fleet, sample.GPU)
	fleet.DeleteNode("a", scenario.Now)
	gpuNode("c").Label(model.SampleLabel, "true").AddTo(fleet.Writer)

	got := countClass(t, counter, fleet, sample.GPU)
	each := Counts{Total: 4 * one, Free: 4 * one, Obtainable: Obtainable{4 * one, 2 * one, 2 * one}}
	both := Counts{Total: 8 * one, Free: 8 * one, Obtainable: Obtainable{8 * one, 2 * one, 2 * one}}
	if diff := cmp.Diff([]NodeCounts{{"b", each}, {"c", each}}, got.ByNode()) + cmp.Diff(both, got.Counts); diff != "" {
		t.Error(diff)
	}
	if !got.Sample {
		t.Error("the class is not marked as having sample devices")
	}
}

func TestCancelledCountLeavesTheCounterUsable(t *testing.T) {
	fleet := scenario.Fleet(gpuNode("a"))
	counter := newCounter("1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := counter.Count(ctx, fleetOf(fleet)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	got := countClass(t, counter, fleet, sample.GPU)
	if got.Counts.Usable != 4*one {
		t.Errorf("got %+v", got.Counts)
	}
}

func TestOverlapsAreInOrderOfName(t *testing.T) {
	fleet := scenario.Fleet(gpuNode("a"))
	addNICs(fleet, "a", 1)
	fleet.Define(definitionOf("all", &class.Selector{}), definitionOf("gpus", &class.Selector{Resource: sample.GPU}))
	var got []string
	for _, overlap := range countClass(t, newCounter("1"), fleet, "all").Overlaps {
		got = append(got, fmt.Sprint(overlap.Other.Name, " ", overlap.Total/one))
	}
	if diff := cmp.Diff([]string{"gpus 4", driver + " 1", sample.GPU + " 4"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMultiNodeDevicesAreLimitedByTheCompanionsThatAreLeft(t *testing.T) {
	// Each node admits two companions. Node a needs one for its own device, and node c takes no pods.
	fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"), scenario.Node("c").Cordoned())
	addNICs(fleet, "", 5)
	addNICs(fleet, "a", 1)
	got := countClass(t, newCounter("8"), fleet, driver)
	want := NodeCounts{Counts: Counts{Total: 5 * one, Free: 5 * one, Obtainable: Obtainable{Usable: 3 * one, LargestOnNode: 6 * one}}}
	if diff := cmp.Diff(want, got.ByNode()[0]); diff != "" {
		t.Error(diff)
	}
}
