package aggregator_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	packing    = headroomv1.Strategy_STRATEGY_PACK
	unbroken   = headroomv1.Strategy_STRATEGY_LEAST_FRAGMENTATION
	csvNodes   = "sn,cpu_milli,memory_mib,gpu,model\n"
	csvPods    = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
	timedPods  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\n"
	oneGPUNode = csvNodes + "n,8000,1024,1,T4\n"
)

// replayed gives each placement as POD@NODE:CPUS:DEVICES.
func replayed(t *testing.T, trace aggregator.Trace, strategy headroomv1.Strategy) (string, *headroomv1.Replay) {
	t.Helper()
	answer, err := trace.Replay(t.Context(), []headroomv1.Strategy{strategy}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var places []string
	for _, p := range answer.GetPlacements() {
		place := p.GetPod() + "@" + p.GetNode()
		for _, c := range p.GetContainers() {
			if c.GetCpus() != "" {
				place += ":" + c.GetCpus()
			}
			for _, d := range c.GetDevices() {
				place += ":" + d.GetId()
			}
		}
		places = append(places, place)
	}
	return strings.Join(places, " "), answer
}

func csvTrace(t *testing.T, nodes, pods string) aggregator.Trace {
	t.Helper()
	trace, err := aggregator.ReadTrace(strings.NewReader(nodes), "nodes", strings.NewReader(pods), "pods")
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func TestLeastFragmentationKeepsRoomForWhatHasCome(t *testing.T) {
	for name, c := range map[string]struct{ nodes, pods, pack, want string }{
		"a share leaves room for another that was asked for": {
			csvNodes + "n,8000,1024,2,T4\n", "huge,9000,1,1,300,\na,1,1,1,550,\nb,1,1,1,700,\nsmall,1,1,1,150,\nc,1,1,1,300,\nd,1,1,1,300,\n",
			"a@n:0 b@n:1 small@n:1 c@n:0", "a@n:0 b@n:1 small@n:0 c@n:0 d@n:1",
		},
		"CPUs stay beside GPUs": {
			csvNodes + "gpus,16000,1024,2,T4\nplain,32000,1024,0,\n", "a,8000,1,1,1000,\nbatch,8000,1,0,0,\nb,8000,1,1,1000,\n",
			"a@gpus:0 batch@gpus", "a@gpus:0 batch@plain b@gpus:1",
		},
		"a wanted model is left to those that need it": {
			csvNodes + "common,8000,1024,4,G2\nrare,8000,1024,2,T4\n", "a,1,1,1,1000,T4\nany,1,1,1,1000,\nb,1,1,1,1000,T4\n",
			"a@rare:0 any@rare:1", "a@rare:0 any@common:0 b@rare:1",
		},
		"a pod that found no place counts": {
			csvNodes + "common,8000,1024,4,G2\nrare,8000,1024,1,T4\n", "big,1,1,2,1000,T4\nany,1,1,1,1000,\nb,1,1,1,1000,T4\n",
			"any@rare:0", "any@common:0 b@rare:0",
		},
	} {
		trace := csvTrace(t, c.nodes, csvPods+c.pods)
		pack, _ := replayed(t, trace, packing)
		got, _ := replayed(t, trace, unbroken)
		if diff := cmp.Diff([]string{c.pack, c.want}, []string{pack, got}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPodsLeaveAtTheirTimes(t *testing.T) {
	got, answer := replayed(t, csvTrace(t, oneGPUNode, timedPods+"a,2000,1,1,600,0,10\nb,1,1,1,600,9,20\nc,1000,1,1,900,10,\nd,1,1,1,200,30,\nlate,1,1,0,0,3,\n"), unbroken)
	result := answer.GetResults()[0]
	peaks := map[string]float64{}
	for _, r := range result.GetResources() {
		peaks[r.GetResource()] = r.GetPeakPercent()
	}
	want := []any{"a@n:0 c@n:0 late@n", int32(3), int32(2), map[string]float64{"cpu": 25, "gpu": 90, "memory": 0.195},
		[]string{"1 of the pods were offered after a pod that arrived later, so sort the trace by time; the first: late"}}
	if diff := cmp.Diff(want, []any{got, result.GetPlaced(), result.GetUnplaced(), peaks, answer.GetWarnings()}); diff != "" {
		t.Error(diff)
	}
}

func TestSnapshotStartsEmptyAndItsKubeletDecides(t *testing.T) {
	snapshot := machine("n", cpus("old", 14), sample.Pod{Name: "older", CPUs: 16, MemoryGiB: 1, GPUs: 2})
	before := proto.CloneOf(snapshot)
	trace := aggregator.Trace{Nodes: []aggregator.TraceNode{{Snapshot: snapshot}}}
	for i, p := range []sample.Pod{{Name: "a", CPUs: 8, GPUs: 2}, {Name: "b", CPUs: 8, GPUs: 2}, {Name: "scattered", CPUs: 10}, {Name: "a", CPUs: 14, GPUs: 2}} {
		p.MemoryGiB = 1
		trace.Pods = append(trace.Pods, aggregator.TracePod{Spec: p.Spec(), Arrives: time.Unix(int64(i), 0), Leaves: time.Unix(int64(i+3), 0)})
	}
	const want = "a@n:1-4,17-20:gpu0:gpu1 b@n:8-11,24-27:gpu2:gpu3 a@n:1-7,17-23:gpu0:gpu1"
	if got, _ := replayed(t, trace, unbroken); got != want || !proto.Equal(before, snapshot) {
		t.Errorf("got %s, want %s and the snapshot unchanged", got, want)
	}
}

func TestReplayNamesWhatIsWrongWithATrace(t *testing.T) {
	node := aggregator.TraceNode{Name: "n", Allocatable: map[string]string{"cpu": "1"}}
	for want, trace := range map[string]aggregator.Trace{
		`node "n": the fleet already has`:  {Nodes: []aggregator.TraceNode{node, {Snapshot: machine("n")}}},
		`node "n": allocatable.cpu`:        {Nodes: []aggregator.TraceNode{{Name: "n", Allocatable: map[string]string{"cpu": "lots"}}}},
		"pod 1 of the trace (): spec.cont": {Pods: []aggregator.TracePod{{}}},
	} {
		if _, err := trace.Replay(t.Context(), []headroomv1.Strategy{packing}, nil); !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want bad input with %q", err, want)
		}
	}
	got, answer := replayed(t, csvTrace(t, csvNodes+"n,8000,1024,0,\n", csvPods+"a,1,1,1,500,\nb,1,1,0,0,\n"), unbroken)
	if got != "b@n" || !strings.Contains(fmt.Sprint(answer.GetWarnings()), `no class or resource is named "gpu"`) {
		t.Errorf("without any GPU: got %s with %q", got, answer.GetWarnings())
	}
}

func TestLeastFragmentationOnOrdinaryFleets(t *testing.T) {
	sized := func(name, allocatable string) string {
		return object("v1", "Node", name, "status: {allocatable: {memory: 32Gi, pods: 110, "+allocatable+"}}")
	}
	running := func(name, node string, cpus, gpus int) string {
		return podObject(sample.Pod{Name: name, CPUs: cpus, MemoryGiB: 1, GPUs: gpus}, node, "", "")
	}
	const shareable = "allowMultipleAllocations: true"
	shares := nodeObject("a") + slice("a", "", gpu("g0", "10G", shareable), gpu("g1", "10G", shareable)) +
		allocated("small", "a", "g0", "shareID: s, consumedCapacity: {memory: 3G}") + running("small", "a", 1, 0) +
		allocated("large", "a", "g1", "shareID: l, consumedCapacity: {memory: 7G}") + running("large", "a", 1, 0)
	for name, c := range map[string]struct {
		objects, limits, pack, want string
		snapshots                   []*headroomv1.NodeSnapshot
	}{
		"CPUs alone": {
			objects: sized("a", "cpu: 16") + sized("b", "cpu: 11") + running("large", "a", 8, 0),
			limits:  "cpu: 2", pack: "FITS a:", want: "FITS b:",
		},
		"a pending pod": {
			objects: sized("a", "cpu: 8") + sized("b", "cpu: 11") + running("large", "", 8, 0),
			limits:  "cpu: 2", pack: "FITS a:", want: "FITS b:",
		},
		"a device plugin's totals": {
			objects: sized("a", "cpu: 32, nvidia.com/gpu: 8") + sized("b", "cpu: 32, nvidia.com/gpu: 5") + running("four", "a", 1, 4),
			limits:  "cpu: 1, nvidia.com/gpu: 1", pack: "FITS a:", want: "FITS b:",
		},
		"exporters' reports": {
			snapshots: []*headroomv1.NodeSnapshot{machine("a", sample.Pod{Name: "train", CPUs: 14, MemoryGiB: 1, GPUs: 2}), sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("b")},
			limits:    "cpu: 8, memory: 1Gi", pack: "FITS a:", want: "FITS b:",
		},
		"DRA shares": {objects: shares, limits: "any: 0.1", pack: "FITS a:g1*1G", want: "FITS a:g0*1G"},
	} {
		a := fleetWith(t, c.objects, c.snapshots...)
		var got []string
		for _, strategy := range []string{"pack", "least-fragmentation"} {
			got = append(got, gist(adviseOn(t, a, object("headroom.dev/v1", "PlacementRequest", "r", "spec: {options: {strategy: "+strategy+"}, pods: ["+asking(c.limits)+"]}"))))
		}
		if diff := cmp.Diff([]string{c.pack, c.want}, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
