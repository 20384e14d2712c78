package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func drawSmall(t *rapid.T, most int) sample.Pod {
	return sample.Pod{CPUs: rapid.IntRange(1, most).Draw(t, "cpus"), MemoryGiB: rapid.IntRange(1, most).Draw(t, "memory"), GPUs: rapid.IntRange(0, 3).Draw(t, "gpus")}
}

func drawCrowded(t *rapid.T, number int, policy string) snapshot {
	s := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 3, TopologyPolicy: policy}.Snapshot(fmt.Sprint("n", number))
	for range number % 5 {
		sample.Start(s, drawSmall(t, 5))
	}
	if number%7 == 0 {
		s.Devices[0].Slots[0].NumaNodes = []int32{0, 1}
	}
	return s
}

func TestCheckingManyNodesGivesTheFindingOfEach(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes := cache.New()
		names := []string{"absent"}
		policy := rapid.SampledFrom([]string{"single-numa-node", "restricted", "best-effort", "none"}).Draw(t, "policy")
		for i := range 30 {
			s := drawCrowded(t, i, policy)
			report, err := nodereport.New(s)
			if err == nil {
				err = nodes.AddCapture(report)
			}
			names = append(names, s.Name)
			if err != nil {
				t.Fatal(err)
			}
		}
		shapes := placement.NewShapeCache()
		for round := range 3 {
			// The shape cache must follow a node that changes, and one that comes.
			report, err := nodereport.New(sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: round}.Snapshot(names[2-round]))
			if err == nil {
				err = nodes.SetReport(report, 0, time.Time{})
			}
			if err != nil {
				t.Fatal(err)
			}
			f := placement.Fleet{Snapshot: nodes.Snapshot(), Shapes: shapes}
			check, err := placement.NewExtenderCheck(podspec.Parse(drawSmall(t, 9).Spec()))
			if err != nil {
				t.Fatal(err)
			}
			findings, _ := check.Nodes(t.Context(), f, names, placement.WithAlignment)
			verdicts, _ := check.Nodes(t.Context(), f, names, placement.WithoutAlignment)
			for i, name := range names {
				alone := *check.Node(f, f.Get(name))
				if alone != *findings[i] {
					t.Fatalf("%s: alone %+v, among others %+v", name, alone, findings[i])
				}
				alone.Alignment = verdicts[i].Alignment
				if alone != *verdicts[i] {
					t.Fatalf("%s: alone %+v, among others and without alignment %+v", name, alone, verdicts[i])
				}
			}
		}
	})
}

// The nodes differ in their signatures, many have enough free on the same NUMA nodes, and half of them change between two questions.
func TestCachedDecisionsEqualThoseOfEachNode(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		nodes := cache.New()
		shapes := placement.NewShapeCache()
		wanted := []sample.Pod{drawSmall(t, 9), drawSmall(t, 9)}
		for round := range 6 {
			for i := round % 2; i < 16; i += 1 + round%2 {
				if err := nodes.SetReport(must(nodereport.New(drawCrowded(t, i, "single-numa-node"))), 0, time.Time{}); err != nil {
					t.Fatal(err)
				}
			}
			strategy := rapid.SampledFrom([]headroomv1.Strategy{0, headroomv1.Strategy_STRATEGY_SPREAD, headroomv1.Strategy_STRATEGY_LEAST_NUMA}).Draw(t, "strategy")
			text := fmt.Sprintf("pods {%s} options {strategy: %s}", prototext.Format(wanted[round/2%2].Spec()), strategy)
			slow := request(t, placement.Fleet{Snapshot: nodes.Snapshot()}, text)
			slow.AskEveryNode()
			want := answer(slow)
			if diff := cmp.Diff(want, answer(request(t, placement.Fleet{Snapshot: nodes.Snapshot(), Shapes: shapes}, text)), protocmp.Transform()); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestDoubtsThatAReportCanEndAreTransient(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(snapshot)
		transient bool
	}{
		"the pods are not all known": {func(s snapshot) { s.Kubelet.PodsKnown = false }, true},
		"the grants are not known":   {func(s snapshot) { s.Kubelet.GrantableCpus = nil }, true},
		"the policy is unreadable":   {func(s snapshot) { s.Kubelet.Policy = nil }, false},
	} {
		nodes := cache.New()
		s := sample.Machine{Cores: 4, MemoryGiB: 8}.Snapshot("n")
		c.change(s)
		if err := nodes.AddCapture(must(nodereport.New(s))); err != nil {
			t.Fatal(err)
		}
		f := placement.Fleet{Snapshot: nodes.Snapshot()}
		found := must(placement.NewExtenderCheck(scenario.Pod("p").CPUs(2).Spec())).Node(f, f.Get("n"))
		if found.Verdict != reason.MayFail || found.Transient() != c.transient {
			t.Errorf("%s: %+v", name, found)
		}
	}
}
