package advisor

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/sample"
	"github.com/headroom/headroom/internal/seeded"
)

func TestScreeningManyNodesIsScreeningEach(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		draw := func(most int) sample.Pod {
			return sample.Pod{CPUs: rapid.IntRange(1, most).Draw(t, "cpus"), MemoryGiB: rapid.IntRange(1, most).Draw(t, "memory"), GPUs: rapid.IntRange(0, 3).Draw(t, "gpus")}
		}
		var nodes fleet.Fleet
		names, policy := []string{"absent"}, rapid.SampledFrom([]string{"single-numa-node", "single-numa-node", "restricted"}).Draw(t, "policy")
		for i := range 30 {
			s := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 3, TopologyPolicy: policy}.Snapshot(fmt.Sprint("n", i))
			for range i % 5 {
				sample.Start(s, draw(5))
			}
			if i%7 == 0 {
				s.Devices[0].Slots[0].NumaNodes = []int32{0, 1}
			}
			report, err := fleet.NewReport(s)
			if err == nil {
				err = nodes.AddCapture(report)
			}
			if names = append(names, s.Name); err != nil {
				t.Fatal(err)
			}
		}
		memo := &Memo{}
		for round := range 3 {
			// The roster must follow a node that changes, and one that comes.
			report, err := fleet.NewReport(sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: round}.Snapshot(names[2-round]))
			if err == nil {
				err = nodes.SetReport(report, 0, time.Time{})
			}
			if err != nil {
				t.Fatal(err)
			}
			f := Fleet{View: nodes.View(), Memo: memo}
			screen, err := NewScreen(draw(9).Spec())
			if err != nil {
				t.Fatal(err)
			}
			findings, _ := screen.Nodes(t.Context(), f, names)
			for i, name := range names {
				if alone := screen.Node(f, f.Get(name)); *alone != *findings[i] {
					t.Fatalf("%s: alone %+v, among others %+v", name, alone, findings[i])
				}
			}
		}
	})
}
