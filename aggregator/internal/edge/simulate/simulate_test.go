package simulate_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func limits(cpus, gibibytes, gpus int) string {
	return fmt.Sprintf(`limits [{key: "cpu" value: "%d"}, {key: "memory" value: "%dGi"}, {key: %q value: "%d"}]`, cpus, gibibytes, sample.GPU, gpus)
}

func spec(t rapid.TB, text string) *model.PodSpec {
	s := &headroomv1.PodSpec{}
	if err := prototext.Unmarshal([]byte(text), s); err != nil {
		t.Fatal(err)
	}
	return podspec.Parse(s)
}

func TestInitContainersKeepCPUsButNotMemory(t *testing.T) {
	s := sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 1}.Snapshot("n")
	if !simulate.Start(s, spec(t, "init_containers {"+limits(4, 8, 1)+"} containers {"+limits(2, 2, 1)+"}")) {
		t.Fatal("refused")
	}
	first := s.Pods[0].Containers[0]
	app := s.Pods[0].Containers[1]
	got := []any{s.Cpus.Exclusive, first.Cpus.Exclusive, app.Cpus.Exclusive, s.Memory[0].ExclusiveBytes, app.Devices[0].Id, s.Pods[0].Requests["cpu"]}
	if diff := cmp.Diff([]any{"1-2,9-10", "2,10", "1,9", int64(2 << 30), "gpu0", "4"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSharedPodsFillTheTotals(t *testing.T) {
	s := sample.Machine{Cores: 4, MemoryGiB: 16}.Snapshot("n")
	burstable := spec(t, `containers {requests {key: "cpu" value: "8"}}`)
	if first, second := simulate.Start(s, burstable), simulate.Start(s, burstable); !first || second || s.Cpus.Exclusive != "" {
		t.Errorf("of 14 CPUs, 8 started: %v, and 8 more: %v, with exclusive CPUs %q", first, second, s.Cpus.Exclusive)
	}
}

func TestStoppingEveryPodEqualsEmptying(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy := rapid.SampledFrom([]string{"single-numa-node", "restricted", "best-effort", "none"}).Draw(t, "policy")
		empty := sample.Machine{Cores: 6, MemoryGiB: 16, GPUs: 2, TopologyPolicy: policy}.Snapshot("n")
		s := proto.CloneOf(empty)
		container := rapid.Custom(func(t *rapid.T) string {
			return limits(rapid.IntRange(1, 8).Draw(t, "cpus"), rapid.IntRange(1, 18).Draw(t, "memory"), rapid.IntRange(0, 2).Draw(t, "gpus"))
		})
		for i := range 5 {
			other := rapid.SampledFrom([]string{"containers {", "init_containers {", "init_containers {sidecar: true "}).Draw(t, "other")
			simulate.Start(s, spec(t, fmt.Sprintf(`name: "p%d" %s %s} containers {%s}`, i, other, container.Draw(t, "first"), container.Draw(t, "app"))))
		}
		emptied := proto.CloneOf(s)
		simulate.Empty(emptied)
		for len(s.Pods) > 0 {
			simulate.Stop(s, rapid.IntRange(0, len(s.Pods)-1).Draw(t, "stopped"))
		}
		if diff := cmp.Diff([]any{empty, empty}, []any{s, emptied}, protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	})
}
