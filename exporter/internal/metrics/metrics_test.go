package metrics

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/push"
	"github.com/headroom/headroom/internal/golden"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func fullInput(t testing.TB) Input {
	t.Helper()
	text, err := os.ReadFile("testdata/node.txtpb")
	if err != nil {
		t.Fatal(err)
	}
	snapshot := &headroomv1.NodeSnapshot{}
	if err := prototext.Unmarshal(text, snapshot); err != nil {
		t.Fatal(err)
	}
	return Input{
		Version: "v1.2.3", Owners: AllOwners,
		Reading: collector.Reading{Snapshot: snapshot, Sources: []collector.SourceTiming{
			{Name: "cgroups", Duration: 5 * time.Millisecond, LastSuccess: time.Unix(1000, 0)},
			{Name: "node", Duration: time.Second},
		}},
		Usage: collector.Usage{
			SharedPool: collector.CPUUsage{Seconds: new(50.0), ThrottledSeconds: new(4.0), PressureSeconds: new(3.0)},
			Owners: []collector.OwnerUsage{
				{
					Namespace: "ml", Pod: "train", Container: "app", ExclusiveBusySeconds: new(21.0),
					CPU:      collector.CPUUsage{Seconds: new(20.0), ThrottledSeconds: new(0.0), PressureSeconds: new(0.5)},
					Resident: []collector.ResidentMemory{{NUMANode: 0, Bytes: 150}, {NUMANode: 1, Bytes: 8}},
				},
				{Container: "db", CPU: collector.CPUUsage{Seconds: new(7.0)}},
			},
		},
		Devices: []collector.DeviceUsage{{Device: snapshot.Devices[0], Utilization: new(0.5), MemoryBytes: new(1024.0)}},
		Push:    &push.Stats{Connected: true, Snapshots: 2, Heartbeats: 9, Failures: 3, Superseded: 1, LastSuccess: time.Unix(2000, 0)},
	}
}

// exposition also holds the metrics to the client library's and the parser's rules.
func exposition(t rapid.TB, in Input) string {
	t.Helper()
	var text strings.Builder
	for _, family := range new(Gatherer).Gather(in) {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	checked := prometheus.Gatherers{prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return new(Gatherer).Gather(in), nil })}
	if _, err := checked.Gather(); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(text.String())); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func samples(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

func TestFullNode(t *testing.T) {
	text := exposition(t, fullInput(t))
	golden.Compare(t, "testdata/node.prom", strings.ReplaceAll(text, runtime.Version(), "GO"))
	for _, section := range sections {
		for _, f := range section.families {
			if f != omittedOwners && !strings.Contains(text, "# TYPE "+f.name+" ") {
				t.Errorf("%s is documented, but the full node has no series of it", f.name)
			}
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
}

func TestOmitOwnersDropsOwnersAndNothingElse(t *testing.T) {
	in := fullInput(t)
	all := samples(exposition(t, in))
	want := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return strings.Contains(line, `container="`) })
	in.Owners = NoOwners
	got := samples(exposition(t, in))
	if !slices.Equal(got, want) || len(got) == len(all) {
		t.Errorf("%d series of %d are left, want %d", len(got), len(all), len(want))
	}
	if i := slices.IndexFunc(got, func(line string) bool { return strings.Contains(line, "train") }); i >= 0 {
		t.Errorf("a pod is named in %s", got[i])
	}
}

func TestUnknownIsNeverZero(t *testing.T) {
	ownerCounts := []string{
		"headroom_cpuset_drift_containers", "headroom_misaligned_containers", "headroom_numa_split_cores", "headroom_finished_init_",
		"headroom_shared_pool_requested_cpus", "headroom_shared_pool_limit_cpus", "headroom_shared_pool_pods",
	}
	for name, c := range map[string]struct {
		change func(*Input, *headroomv1.NodeSnapshot)
		gone   []string
		shown  string
	}{
		"pods may be hidden": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) { n.Kubelet.PodsKnown = false },
			gone:   append(ownerCounts, "headroom_kubelet_pods"),
		},
		"CPU states": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) {
				n.Cpus = &headroomv1.CpuStates{Unknown: "0-12"}
				n.SharedPoolCpus = nil
				n.Kubelet.GrantableCpus = nil
			},
			gone:  append(ownerCounts, "headroom_shared_pool_cpus", "headroom_kubelet_grantable_cpus"),
			shown: `headroom_numa_cpus{numa_node="1",state="unknown"} 6`,
		},
		"sysfs": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) {
				n.Machine = nil
				n.Cpus = nil
				n.Memory = nil
			},
			gone:  []string{"headroom_machine_", "headroom_numa_cpus", "headroom_numa_memory_bytes", "headroom_numa_cores"},
			shown: `headroom_container_cpus{namespace="ml",pod="train",container="app",numa_node="unknown",state="exclusive"} 2`,
		},
		"firmware": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) { n.Machine = &headroomv1.Machine{OnlineCpus: "0-12"} },
			gone:   []string{"headroom_machine_sockets", "headroom_machine_l3_groups", "headroom_numa_cores", "headroom_numa_distance"},
			shown:  `headroom_numa_cpus{numa_node="unknown",state="shared"} 6`,
		},
		"cgroups": {
			change: func(in *Input, n *headroomv1.NodeSnapshot) {
				in.Usage = collector.Usage{}
				n.Sources[0].State = headroomv1.SourceState_SOURCE_STATE_FAILED
			},
			gone:  []string{"headroom_cpuset_drift_containers", "headroom_shared_pool_cpu_", "headroom_container_cpu_"},
			shown: `headroom_source_success{source="cgroups"} 0`,
		},
		"policy": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) { n.Kubelet = &headroomv1.Kubelet{PodsKnown: true} },
			gone:   []string{"headroom_kubelet_reserved", "headroom_kubelet_allocatable"},
			shown:  `cpu_manager_policy="unknown"`,
		},
		"one pod's request": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) {
				n.Pods[2].Requests = nil
				n.Pods[2].RequestBounds = &headroomv1.RequestBounds{}
			},
			gone: []string{"headroom_shared_pool_requested_cpus"},
		},
		"no kubelet": {
			change: func(_ *Input, n *headroomv1.NodeSnapshot) {
				n.Kubelet = nil
				n.Pods = nil
			},
			gone: []string{"headroom_kubelet_", "headroom_shared_pool_requested_cpus"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := fullInput(t)
			before := exposition(t, in)
			c.change(&in, in.Reading.Snapshot)
			after := exposition(t, in)
			for _, prefix := range c.gone {
				if line := "\n" + prefix; !strings.Contains(before, line) || strings.Contains(after, line) {
					t.Errorf("%s should be there only while it is known", prefix)
				}
			}
			if !strings.Contains(after, c.shown) {
				t.Errorf("%s is missing from:\n%s", c.shown, after)
			}
		})
	}
}

func TestNoNameBreaksAScrape(t *testing.T) {
	in := fullInput(t)
	n := in.Reading.Snapshot
	n.Pods = append(n.Pods, fullInput(t).Reading.Snapshot.Pods...)
	names := []*string{&n.Name, &n.Kubelet.Version, &n.Containers[0].Name, &n.Sources[0].Name, &n.Sources[2].Name}
	for _, pod := range n.Pods {
		names = append(names, &pod.Namespace, &pod.Name)
		for _, container := range pod.Containers {
			names = append(names, &container.Name)
		}
	}
	for _, device := range n.Devices {
		names = append(names, &device.Id, &device.Resource, &device.Pool)
	}
	for _, declared := range n.DeclaredResources {
		names = append(names, &declared.Name)
	}
	for i := range in.Usage.Owners {
		names = append(names, &in.Usage.Owners[i].Namespace, &in.Usage.Owners[i].Pod, &in.Usage.Owners[i].Container)
	}
	awkward := rapid.SampledFrom([]string{"", "a", "\xff", "\xfe", "\uFFFD", "a\xffb", `"} 1` + "\nheadroom_numa_cpus{x=\"\\"})
	seeded.Check(t, func(t *rapid.T) {
		for _, name := range names {
			*name = awkward.Draw(t, "name")
		}
		// NUMA nodes 0, 1, 250 and unknown, in five states.
		if got := strings.Count(exposition(t, in), "\nheadroom_numa_cpus{"); got != 20 {
			t.Fatalf("%d series of headroom_numa_cpus", got)
		}
	})
}

func TestOwnersWithOneNameSumUp(t *testing.T) {
	in := fullInput(t)
	in.Reading.Snapshot.Containers = []*headroomv1.Container{
		{Name: "db\xff", Cpus: &headroomv1.CpuStates{Exclusive: "4"}},
		{Name: "db\xfe", Cpus: &headroomv1.CpuStates{Exclusive: "10"}},
	}
	lines := samples(exposition(t, in))
	for _, want := range []string{
		`headroom_container_cpus{namespace="",pod="",container="db�",numa_node="1",state="exclusive"} 2`,
		`headroom_container_info{namespace="",pod="",container="db�",kind="unknown",finished="false",qos_class="",runtime=""} 1`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("missing %s", want)
		}
	}
}

func TestDistancesAreBounded(t *testing.T) {
	for nodes, want := range map[int]int{64: 4096, 65: 0} {
		machine := &headroomv1.Machine{OnlineCpus: fmt.Sprintf("0-%d", nodes-1)}
		for id := range nodes {
			machine.NumaNodes = append(machine.NumaNodes, &headroomv1.NumaNode{Id: int32(id), Cpus: fmt.Sprint(id), Distances: make([]int32, nodes)})
		}
		text := exposition(t, Input{Reading: collector.Reading{Snapshot: &headroomv1.NodeSnapshot{Machine: machine}}})
		if got := strings.Count(text, "\nheadroom_numa_distance{"); got != want {
			t.Errorf("%d NUMA nodes give %d distances, want %d", nodes, got, want)
		}
	}
}
