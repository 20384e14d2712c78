package capacity_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const blockLabel = "network.topology.kubernetes.io/block"

var (
	// twoSockets has 14 allocatable CPUs on its first NUMA node, 16 on its second, and two GPUs on each.
	twoSockets = sample.Machine{Cores: 8, MemoryGiB: 16, GPUs: 2}
	oneGPU     = sample.Machine{NUMANodes: 1, Cores: 8, MemoryGiB: 16, GPUs: 1}
)

func expectEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func currentFleet(c *cache.Cache) placement.Fleet {
	return placement.Fleet{Snapshot: c.Snapshot(), StaleBefore: scenario.StaleBefore}
}

func mlPod(name string, cpus, gpus int) sample.Pod {
	return sample.Pod{Namespace: "ml", Name: name, CPUs: cpus, MemoryGiB: 1, GPUs: gpus}
}

// startPods returns a node's snapshot after its kubelet has admitted some pods.
func startPods(t *testing.T, node *headroomv1.NodeSnapshot, pods ...sample.Pod) *headroomv1.NodeSnapshot {
	t.Helper()
	for _, pod := range pods {
		if !sample.Start(node, pod) {
			t.Fatalf("pod %s does not fit node %s", pod.Name, node.GetName())
		}
	}
	return node
}

// reportedFleet returns a fleet whose nodes are known only from their exporters.
func reportedFleet(t *testing.T, nodes ...*headroomv1.NodeSnapshot) *cache.Cache {
	t.Helper()
	fleet := cache.New()
	for _, node := range nodes {
		report, err := nodereport.New(node)
		if err != nil {
			t.Fatal(err)
		}
		if err := fleet.SetReport(report, 1, scenario.Now); err != nil {
			t.Fatal(err)
		}
	}
	return fleet
}

// gangFleet has a gang of two in block a, one empty node in each of the blocks b and c, and two empty nodes in block d.
func gangFleet(t *testing.T) *cache.Cache {
	t.Helper()
	var nodes []*headroomv1.NodeSnapshot
	for _, name := range []string{"a1", "a2", "b1", "c1", "d1", "d2"} {
		machine := oneGPU
		machine.Labels = map[string]string{blockLabel: name[:1]}
		nodes = append(nodes, machine.Snapshot(name))
	}
	startPods(t, nodes[0], mlPod("worker-0", 2, 1))
	startPods(t, nodes[1], mlPod("worker-1", 2, 1))
	return reportedFleet(t, nodes...)
}

// timeSliced returns a node whose only GPU is offered as several slots.
func timeSliced(name string, slots int) *headroomv1.NodeSnapshot {
	node := oneGPU.Snapshot(name)
	node.Kubelet.Allocatable[sample.GPU] = fmt.Sprint(slots)
	gpu := node.GetDevices()[0]
	gpu.Slots = nil
	for i := range slots {
		slot := &headroomv1.DeviceSlot{Id: fmt.Sprint("gpu0::", i), State: headroomv1.DeviceState_DEVICE_STATE_FREE, NumaNodes: []int32{0}}
		gpu.Slots = append(gpu.Slots, slot)
	}
	return node
}

func measureMoment(t *testing.T, fleet *cache.Cache, labels ...string) []capacity.Row {
	t.Helper()
	rows, err := capacity.Moment(t.Context(), currentFleet(fleet), labels)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func fleetKey(resource string) capacity.Key {
	return capacity.Key{Scope: capacity.ScopeFleet, Resource: resource}
}

func namespaceKey(resource, namespace string) capacity.Key {
	return capacity.Key{Scope: capacity.ScopeNamespace, Resource: resource, Name: namespace}
}

func rowWithKey(t *testing.T, rows []capacity.Row, key capacity.Key) capacity.Row {
	t.Helper()
	found := capacity.ByKey(rows)[key]
	if len(found) != 1 {
		t.Fatalf("%v has %d rows, want 1", key, len(found))
	}
	return found[0]
}

func TestMomentDividesWhatIsFreeByCause(t *testing.T) {
	withFiveCPUs := scenario.Node("a").Running(scenario.Pod("p").CPUs(5))
	unhealthy := twoSockets.Snapshot("a")
	unhealthy.Devices[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	unhealthy.Devices[0].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	for name, test := range map[string]struct {
		fleet    *cache.Cache
		resource string
		want     capacity.Figures
	}{
		"everything is usable while no pod runs": {
			fleet:    scenario.Fleet(scenario.Node("a")),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 16, capacity.FitsCurrentPods: 16},
		},
		"less is left than a pod takes": {
			fleet:    scenario.Fleet(withFiveCPUs),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 16, capacity.Allocated: 5, capacity.FitsCurrentPods: 10, capacity.Remainders: 1},
		},
		"a cordoned node and a node that is not ready are closed": {
			fleet:    scenario.Fleet(withFiveCPUs.Cordoned(), scenario.Node("b").NotReady()),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 32, capacity.Allocated: 5, capacity.Closed: 27},
		},
		"a silent node is not in the capacity": {
			fleet:    scenario.Fleet(scenario.Node("a"), scenario.Node("b").Stale()),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 16, capacity.Silent: 14, capacity.FitsCurrentPods: 16},
		},
		"the CPUs of a host without a kubelet are neither allocated nor free": {
			fleet:    scenario.Fleet(scenario.Node("a").LinuxHost()),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 14, capacity.Unknown: 14},
		},
		"ten CPUs are free on two NUMA nodes": {
			fleet:    reportedFleet(t, startPods(t, twoSockets.Snapshot("a"), mlPod("p", 10, 0), mlPod("q", 10, 0))),
			resource: amount.CPU,
			want:     capacity.Figures{capacity.Capacity: 30, capacity.Allocated: 20, capacity.NUMAFragments: 10},
		},
		"GPUs have no CPUs beside them": {
			fleet:    reportedFleet(t, startPods(t, twoSockets.Snapshot("a"), mlPod("p", 14, 1), mlPod("q", 14, 1))),
			resource: sample.GPU,
			want:     capacity.Figures{capacity.Capacity: 4, capacity.Allocated: 2, capacity.Stranded: 2},
		},
		"one GPU is unhealthy": {
			fleet:    reportedFleet(t, unhealthy),
			resource: sample.GPU,
			want:     capacity.Figures{capacity.Capacity: 4, capacity.FitsCurrentPods: 3, capacity.Unhealthy: 1},
		},
		"two blocks have room for only half of a gang": {
			fleet:    gangFleet(t),
			resource: sample.GPU,
			want:     capacity.Figures{capacity.Capacity: 6, capacity.Allocated: 2, capacity.FitsCurrentPods: 2, capacity.Scattered: 2},
		},
		// Pod p has 40% of what is allocated. For p, the free half on a is usable and the free quarter on b is a sliver.
		// Pod q has the other 60%, and for q both are remainders.
		"shapes count by how much their pods have": {
			fleet: reportedFleet(t,
				startPods(t, timeSliced("a", 2), mlPod("p", 2, 1)),
				startPods(t, timeSliced("b", 4), mlPod("q", 2, 3)),
			),
			resource: sample.GPU,
			want: capacity.Figures{
				capacity.Capacity:        2,
				capacity.Allocated:       1.25,
				capacity.FitsCurrentPods: 0.4 * 0.5,
				capacity.Slivers:         0.4 * 0.25,
				capacity.Remainders:      0.6 * 0.75,
			},
		},
		"a node is allocated once it runs a pod": {
			fleet:    scenario.Fleet(withFiveCPUs, scenario.Node("b")),
			resource: capacity.Nodes,
			want:     capacity.Figures{capacity.Capacity: 2, capacity.Allocated: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.want[capacity.Assessed] = 1
			expectEqual(t, test.want, rowWithKey(t, measureMoment(t, test.fleet), fleetKey(test.resource)).Figures)
		})
	}
}

func TestMomentFindsFinishedAndMisalignedContainers(t *testing.T) {
	node := startPods(t, twoSockets.Snapshot("a"), mlPod("kept", 6, 1), mlPod("split", 4, 2))
	node.Pods[0].Containers[0].Finished = true
	node.Pods[1].Containers[0].Misaligned = true
	rows := measureMoment(t, reportedFleet(t, node))
	type waste struct{ FinishedInit, Misaligned float64 }
	for key, want := range map[capacity.Key]waste{
		fleetKey(amount.CPU):           {6, 4},
		fleetKey(sample.GPU):           {1, 2},
		fleetKey(amount.Memory):        {1 << 30, 1 << 30},
		fleetKey(amount.Pods):          {0, 1},
		namespaceKey(amount.CPU, "ml"): {6, 4},
	} {
		figures := rowWithKey(t, rows, key).Figures
		got := waste{figures[capacity.FinishedInit], figures[capacity.Misaligned]}
		if got != want {
			t.Errorf("%v: got %+v, want %+v", key, got, want)
		}
	}
}

func TestDeviceIsOversizedOnlyIfItsPodWouldAcceptASmallerOne(t *testing.T) {
	withGPUMemory := func(memory string) sample.Machine {
		machine := oneGPU
		machine.GPUMemory = memory
		return machine
	}
	small := scenario.Node("other").Exporter(withGPUMemory("16Gi"))
	for name, test := range map[string]struct {
		other scenario.NodeBuilder
		want  float64
	}{
		"a smaller GPU":                   {other: small, want: 1},
		"a smaller GPU on a tainted node": {other: small.Taint("reserved", corev1.TaintEffectNoSchedule)},
		"an equal GPU":                    {other: scenario.Node("other").Exporter(withGPUMemory("80Gi"))},
	} {
		t.Run(name, func(t *testing.T) {
			pod := scenario.Pod("p").GPUs(1).Bound()
			reported := sample.Pod{Namespace: "default", Name: "p", CPUs: 1, MemoryGiB: 1, GPUs: 1}
			node := startPods(t, withGPUMemory("80Gi").Snapshot("a"), reported)
			node.Pods[0].Uid = pod.UID
			fleet := reportedFleet(t, node)
			fleet.SetPod("a", *pod, time.Time{})
			test.other.AddTo(fleet.Writer)
			rows := measureMoment(t, fleet)
			expectEqual(t, test.want, rowWithKey(t, rows, fleetKey(sample.GPU)).Figures[capacity.Oversized])
			expectEqual(t, test.want, rowWithKey(t, rows, namespaceKey(sample.GPU, "default")).Figures[capacity.Oversized])
		})
	}
}

func defineGPUClass(fleet *cache.Cache, name string) {
	gpus := &class.Class{Kind: class.ResourceClass, Name: name, Selector: &class.Selector{Resource: sample.GPU}}
	fleet.Define(&model.Definition{Ref: model.Ref{Kind: class.ResourceClass, Name: name}, Manifest: []byte("{}"), Class: gpus})
}

func TestClassHasTheFiguresOfItsDevices(t *testing.T) {
	fleet := reportedFleet(t, startPods(t, twoSockets.Snapshot("a"), mlPod("p", 2, 1)))
	defineGPUClass(fleet, "any-gpu")
	want := capacity.Figures{capacity.Capacity: 4, capacity.Allocated: 1, capacity.Assessed: 1, capacity.FitsCurrentPods: 3}
	expectEqual(t, want, rowWithKey(t, measureMoment(t, fleet), fleetKey("class.headroom.dev/any-gpu")).Figures)
}

func TestClassOfAllGPUsHasTheRowsOfTheirResource(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fleet := cache.New()
		for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
			node := twoSockets.Snapshot(fmt.Sprint("n", i))
			for j := range rapid.IntRange(0, 3).Draw(t, "pods") {
				pod := mlPod(fmt.Sprint("p", i, j), rapid.IntRange(1, 6).Draw(t, "CPUs"), rapid.IntRange(0, 2).Draw(t, "GPUs"))
				pod.Namespace = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "namespace")
				sample.Start(node, pod) // A pod that does not fit is left out.
			}
			report, err := nodereport.New(node)
			if err == nil {
				err = fleet.AddCapture(report)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		defineGPUClass(fleet, "any-gpu")
		// This class splits the GPUs into two groups, whose sums the class of all GPUs must join again.
		selector, err := class.NewSelector("", []class.SelectorTerm{{{Key: "numaNode", Operator: "In", Values: []string{"0"}}}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		half := &class.Class{Kind: class.ResourceClass, Name: "half", Selector: selector}
		fleet.Define(&model.Definition{Ref: model.Ref{Kind: half.Kind, Name: half.Name}, Manifest: []byte("{}"), Class: half})

		rows, err := capacity.Moment(t.Context(), currentFleet(fleet), nil)
		if err != nil {
			t.Fatal(err)
		}
		byResource := map[string][]capacity.Row{}
		for _, row := range rows {
			resource := row.Resource
			row.Resource = ""
			byResource[resource] = append(byResource[resource], row)
		}
		want := byResource[sample.GPU]
		if diff := cmp.Diff(want, byResource["class.headroom.dev/any-gpu"], cmpopts.EquateApprox(0, 1e-9)); diff != "" || want == nil {
			t.Fatal(diff)
		}
	})
}

func groupedFleet() *cache.Cache {
	return scenario.Fleet(
		scenario.Node("a").Label("pool", "batch").Label(blockLabel, "b1").Running(scenario.Pod("p").CPUs(5)),
		scenario.Node("b").Label("pool", "batch").Label(blockLabel, "b2").Running(scenario.Pod("q").CPUs(3)),
		scenario.Node("c").Label(blockLabel, "b2").Running(scenario.Pod("r").CPUs(1)),
	)
}

func TestMomentGroupsByLabelLevelAndNamespace(t *testing.T) {
	allocated := map[string]float64{}
	for _, row := range measureMoment(t, groupedFleet(), "pool", "unused") {
		if row.Resource == amount.CPU {
			allocated[row.Scope+"="+row.Name] = row.Figures[capacity.Allocated]
		}
	}
	want := map[string]float64{
		"fleet=":            9,
		"namespace=default": 9,
		"label:pool=batch":  8,
		"label:pool=":       1,
		"level:block=b1":    5,
		"level:block=b2":    4,
	}
	expectEqual(t, want, allocated)
}

func TestMomentStopsWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := capacity.Moment(ctx, currentFleet(groupedFleet()), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}

func TestShapesShowsAGang(t *testing.T) {
	want := []capacity.PodShape{{
		Requests:  amount.Map{amount.CPU: 2000, amount.Memory: 1 << 30, amount.Pods: 1},
		Devices:   map[string]float64{sample.GPU: 1},
		WholeCPUs: true,
		Pods:      2,
		GangSize:  2,
	}}
	expectEqual(t, want, capacity.Shapes(gangFleet(t).Snapshot()))
}

func TestCurrentNames(t *testing.T) {
	fleet := groupedFleet()
	defineGPUClass(fleet, "any-gpu")
	snapshot := fleet.Snapshot()
	wantResources := map[string]bool{"cpu": true, "memory": true, "pods": true, "nodes": true, "class.headroom.dev/any-gpu": true}
	expectEqual(t, wantResources, capacity.CurrentResources(snapshot))
	for scope, want := range map[string]map[string]bool{
		"namespace":   {"default": true},
		"label:pool":  {"batch": true, "": true},
		"level:block": {"b1": true, "b2": true},
	} {
		expectEqual(t, want, capacity.CurrentGroups(snapshot, scope, []string{"pool"}))
	}
}
