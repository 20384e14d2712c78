package whatif_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

// largeFleet has 5,000 nodes in racks of 20 and three zones. Each runs 17 replicas, of 48 sizes in 50 namespaces.
func largeFleet() placement.Fleet {
	random := rand.New(rand.NewPCG(1, 1))
	fleet := cacheOf()
	batch := fleet.Batch()
	for number := range 5000 {
		name := fmt.Sprintf("n%04d", number)
		builder := nodeIn(fmt.Sprint("r", number/20), name).Label("zone", fmt.Sprint(number/20%3)).Label("pool", fmt.Sprint(number%4))
		builder.GPUs(8).AddTo(batch)
		gpus := 2 + random.IntN(6)
		for i := range 17 {
			pod := scenario.Pod(fmt.Sprint(name, "-", i)).Namespace(fmt.Sprint("team-", random.IntN(50)))
			pod = pod.Limit("cpu", fmt.Sprint(100*(1+random.IntN(6)), "m")).Limit("memory", fmt.Sprint(512*(1+random.IntN(4)), "Mi"))
			if i < gpus {
				pod = pod.GPUs(1)
			}
			batch.SetPod(name, *ofDeployment(pod), time.Time{})
		}
	}
	batch.Publish()
	return viewOf(fleet)
}

func BenchmarkLargeFleet(b *testing.B) {
	fleet := largeFleet()
	zone := whatif.NodeSelection{LabelSelector: "zone=0"}
	for name, query := range map[string]whatif.DrainQuery{
		"drain a zone":         {Nodes: zone},
		"batches of a pool":    {Nodes: whatif.NodeSelection{LabelSelector: "pool=0"}, Batches: true, MaxBatchSize: 250},
		"batches of all nodes": {Nodes: whatif.NodeSelection{LabelSelector: "pool"}, Batches: true},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := whatif.CheckDrain(b.Context(), fleet, query); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	b.Run("lose a zone", func(b *testing.B) {
		for b.Loop() {
			if _, err := whatif.Apply(b.Context(), fleet, whatif.Scenario{Remove: []whatif.NodeSelection{zone}}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("buy", func(b *testing.B) {
		purchase := whatif.Scenario{Query: queryFor(scenario.Pod("new").GPUs(8).Count(100)), Buy: true}
		for b.Loop() {
			if _, err := whatif.Apply(b.Context(), fleet, purchase); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("consolidate", func(b *testing.B) {
		for b.Loop() {
			if _, err := whatif.Consolidate(b.Context(), fleet, whatif.ConsolidationQuery{MaxMoves: 1000}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
