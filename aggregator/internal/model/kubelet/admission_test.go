package kubelet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These tests cover what no kubelet can be asked. e2e/decisions holds the model to real ones.

type failer interface{ Fatal(...any) }

func possibleStates(t failer, s *headroomv1.NodeSnapshot, alignment kubelet.Alignment) kubelet.PossibleStates {
	report, err := nodereport.New(s)
	if err != nil {
		t.Fatal(err)
	}
	f := cache.New()
	if err := f.AddCapture(report); err != nil {
		t.Fatal(err)
	}
	facts := f.Snapshot().Get(s.GetName()).Facts
	return kubelet.NewPossibleStates(facts.Kubelet, facts.Setting, alignment)
}

func container(cpus any, gpus int) string {
	return fmt.Sprintf(`containers {limits [{key: "cpu" value: "%v"}, {key: "memory" value: "1Gi"}, {key: %q value: "%d"}]} `, cpus, sample.GPU, gpus)
}

func cpusOnly(cpus any) string {
	return fmt.Sprintf(`containers {limits [{key: "cpu" value: "%v"}, {key: "memory" value: "1Gi"}]} `, cpus)
}

func shape(t failer, text string) *kubelet.Pod {
	spec := &headroomv1.PodSpec{}
	if err := prototext.Unmarshal([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	pod, err := workload.New(podspec.Parse(spec))
	if err != nil {
		t.Fatal(err)
	}
	return pod.Shape
}

func summary(d kubelet.Decision) string {
	parts := []string{strings.TrimPrefix(headroomv1.Verdict(d.Verdict).String(), "VERDICT_")}
	for _, doubt := range d.Doubts {
		parts = append(parts, strings.TrimPrefix(headroomv1.DoubtCause(doubt.DoubtKind()).String(), "DOUBT_CAUSE_"), wording.Doubt(doubt))
	}
	if d.Verdict == reason.NoFit {
		parts = append(parts, d.Refusals[0].KubeletReason, wording.Refusal(d.Refusals[0], "it"))
	}
	return strings.Join(parts, ": ")
}

func TestVerdicts(t *testing.T) {
	type snapshot = *headroomv1.NodeSnapshot
	policy := func(name string) func(snapshot) {
		return func(s snapshot) { s.Kubelet.Policy.TopologyManagerPolicy = name }
	}
	cpuOption := func(s snapshot) { s.Kubelet.Policy.CpuManagerOptions = map[string]string{"tomorrow": "true"} }
	const burstable = `containers {requests {key: "cpu" value: "1"}}`
	for name, c := range map[string]struct {
		change    func(snapshot)
		pod       string
		alignment kubelet.Alignment
		want      string
	}{
		"more than a NUMA node": {pod: cpusOnly(18), want: "NO_FIT: TopologyAffinityError: needs 18 CPUs on one NUMA node; it has 16"},
		"shared CPUs span":      {pod: cpusOnly("18500m"), want: "FITS"},
		"past the totals":       {pod: cpusOnly("30500m"), want: "NO_FIT: OutOfcpu: needs 30.5 CPUs in all; it has 30"},
		"a random pick decides": {
			change: policy("restricted"), pod: container("500m", 5) + container("500m", 3),
			want: "NO_FIT: TopologyAffinityError: needs 5 nvidia.com/gpu on 2 NUMA nodes but 1Gi of memory on one NUMA node",
		},
		"a random pick decides, without pinned memory": {
			change: func(s snapshot) { policy("restricted")(s); s.Kubelet.Policy.MemoryManagerPolicy = "None" },
			pod:    container("500m", 5) + container("500m", 3), want: "MAY_FAIL: RANDOM_DEVICE_CHOICE: the kubelet picks nvidia.com/gpu at random",
		},
		"an unknown CPU option":          {change: cpuOption, pod: cpusOnly(2), want: `MAY_FAIL: NOT_MODELLED: CPU Manager option "tomorrow=true"`},
		"which spares a pod that shares": {change: cpuOption, pod: cpusOnly("1500m"), want: "FITS"},
		"and hides no lack of room":      {change: cpuOption, pod: cpusOnly(31), want: "NO_FIT"},
		"an unknown policy":              {change: policy("loose"), pod: cpusOnly(2), want: `MAY_FAIL: NOT_MODELLED: Topology Manager policy "loose"`},
		"an unknown gate": {
			change: func(s snapshot) { s.Kubelet.Policy.FeatureGates = map[string]bool{"MemoryManagerTiers": true} },
			pod:    cpusOnly(2), want: `MAY_FAIL: NOT_MODELLED: feature gate "MemoryManagerTiers=true"`,
		},
		"an old kubelet":                {change: func(s snapshot) { s.Kubelet.Version = "v1.24.0" }, pod: cpusOnly(2), want: "MAY_FAIL: NOT_MODELLED: kubelet 1.24"},
		"no policy":                     {change: func(s snapshot) { s.Kubelet.Policy = nil }, pod: cpusOnly(2), want: "MAY_FAIL: POLICY_UNKNOWN"},
		"which no manager has a say in": {change: func(s snapshot) { s.Kubelet.Policy = nil }, pod: burstable, want: "FITS"},
		"unknown grants":                {change: func(s snapshot) { s.Kubelet.GrantableCpus = nil }, pod: cpusOnly(2), want: "MAY_FAIL: STATE_UNKNOWN"},
		"hidden pods":                   {change: func(s snapshot) { s.Kubelet.PodsKnown = false }, pod: burstable, want: "MAY_FAIL: STATE_UNKNOWN"},
		"huge pages that estimated pods may have": {
			change: func(s snapshot) {
				s.Kubelet.Policy.MemoryManagerPolicy = "None"
				s.Kubelet.Allocatable["hugepages-2Mi"] = "1Gi"
				s.Pods = []*headroomv1.Pod{{Name: "p", RequestBounds: &headroomv1.RequestBounds{MaxMillicpus: new(int64(9)), MaxMemoryBytes: new(int64(9))}}}
			},
			pod: `containers {limits {key: "hugepages-2Mi" value: "2Mi"}}`, want: "MAY_FAIL: STATE_UNKNOWN: what the node's pods request",
		},
		"pod-level resources on an unknown version": {
			change: func(s snapshot) { s.Kubelet.Version = "" }, pod: cpusOnly(2) + `limits {key: "cpu" value: "2"}`, want: "MAY_FAIL: NOT_MODELLED: pod-level",
		},
		"none of a resource with nothing healthy": {
			change: func(s snapshot) {
				for _, d := range s.Devices {
					d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
				}
			},
			pod: container(2, 0), want: "NO_FIT: UnexpectedAdmissionError",
		},
		"a device in an unknown state": {
			change: func(s snapshot) { s.Devices[0].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNKNOWN },
			pod:    container(2, 1), want: "MAY_FAIL: STATE_UNKNOWN: which of nvidia.com/gpu are free",
		},
		"single NUMA, as the kubelet gives it": {
			change: policy("best-effort"), pod: container(4, 2), alignment: kubelet.Alignment{SingleNUMA: true}, want: "FITS",
		},
		"single NUMA, by luck": {
			change: policy("none"), pod: container(4, 2), alignment: kubelet.Alignment{SingleNUMA: true}, want: "MAY_FAIL: RANDOM_DEVICE_CHOICE",
		},
		"single NUMA, for the whole pod": {
			pod: cpusOnly(12) + cpusOnly(12), alignment: kubelet.Alignment{SingleNUMA: true}, want: "NO_FIT: : must lie on one NUMA node",
		},
		"one PCIe root, by luck": {pod: container(2, 2), alignment: kubelet.Alignment{PCIeRoot: true}, want: "MAY_FAIL: RANDOM_DEVICE_CHOICE"},
		"one PCIe root, never":   {pod: container(2, 3), alignment: kubelet.Alignment{PCIeRoot: true}, want: "NO_FIT: : must have its devices under one PCIe root"},
		"an unknown PCIe root": {
			change: func(s snapshot) { delete(s.Devices[0].Attributes, "pcieRoot") },
			pod:    container(2, 1), alignment: kubelet.Alignment{PCIeRoot: true}, want: "MAY_FAIL: STATE_UNKNOWN: where its nvidia.com/gpu lies",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sample.Machine{Cores: 8, MemoryGiB: 16, GPUs: 4}.Snapshot("n")
			if c.change != nil {
				c.change(s)
			}
			if got := summary(possibleStates(t, s, c.alignment).Admit(shape(t, c.pod), kubelet.Options{})); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// A search that looked at every set would run out of budget, and answer MAY_FAIL.
func TestManyNUMANodesAreDecided(t *testing.T) {
	for _, policy := range []string{"best-effort", "restricted", "single-numa-node"} {
		for pod, width := range map[sample.Pod]int{
			{CPUs: 4, MemoryGiB: 4, GPUs: 1}: 1, {CPUs: 24, MemoryGiB: 20, GPUs: 3}: 3, {CPUs: 136, MemoryGiB: 130, GPUs: 17}: 17,
		} {
			s := sample.Machine{NUMANodes: 34, Cores: 4, MemoryGiB: 8, GPUs: 1, TopologyPolicy: policy}.Snapshot("n")
			s.Kubelet.Policy.TopologyManagerOptions = map[string]string{"max-allowable-numa-nodes": "34"}
			d := possibleStates(t, s, kubelet.Alignment{}).Admit(shape(t, prototext.Format(pod.Spec())), kubelet.Options{})
			want := reason.Fits
			if width > 1 && policy == "single-numa-node" {
				want = reason.NoFit
			}
			if d.Verdict != want || d.Grants != nil && d.Grants[0].Nodes.Width() != width {
				t.Errorf("%s, %+v: got %s with %+v", policy, pod, summary(d), d.Grants)
			}
		}
	}
}

func TestNothingIsGrantedTwiceAndNothingChangesInPlace(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := sample.Machine{
			NUMANodes: rapid.IntRange(1, 4).Draw(t, "nodes"), Cores: 6, MemoryGiB: 8, GPUs: 2,
			TopologyPolicy: rapid.SampledFrom([]string{"none", "best-effort", "restricted", "single-numa-node"}).Draw(t, "policy"),
			TopologyScope:  rapid.SampledFrom([]string{"container", "pod"}).Draw(t, "scope"),
		}.Snapshot("n")
		option := rapid.SampledFrom([]string{"full-pcpus-only", "distribute-cpus-across-numa", "distribute-cpus-across-cores", "align-by-socket"})
		s.Kubelet.Policy.CpuManagerOptions = map[string]string{option.Draw(t, "option"): "true"}
		ps := possibleStates(t, s, kubelet.Alignment{})
		taken, _ := cpuset.Parse(s.GetCpus().GetReserved())
		for range 8 {
			cpus := rapid.SliceOfN(rapid.IntRange(1, 10), 1, 3).Draw(t, "cpus")
			gpus := rapid.IntRange(0, 1).Draw(t, "gpus")
			text := ""
			for _, n := range cpus {
				text += container(n, gpus)
			}
			pod := shape(t, text)
			d := ps.Admit(pod, kubelet.Options{MorePodsFollow: true})
			if again := ps.Admit(pod, kubelet.Options{Explain: true}); again.Verdict != d.Verdict {
				t.Fatalf("asked again: %s, and before: %s", summary(again), summary(d))
			}
			if d.Verdict == reason.NoFit {
				continue
			}
			if d.Verdict != reason.Fits || d.Varies {
				return // From here on the outcomes shown may belong to different histories.
			}
			for i, g := range d.Grants {
				if g.CPUs.Len() != cpus[i] || g.CPUs.Overlap(taken) > 0 || gpus > 0 && !slices.ContainsFunc(g.Devices, func(d kubelet.DeviceGrant) bool { return len(d.Slots) == gpus }) {
					t.Fatalf("container %d of %q got %+v, with %v taken", i, text, g, taken)
				}
				taken = taken.Union(g.CPUs)
			}
			ps = d.Next
		}
	})
}
