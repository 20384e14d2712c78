package cache_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestBatchIsSeenOnlyOnceItIsPublished(t *testing.T) {
	fleet := scenario.Fleet()
	scenario.Node("a").AddTo(fleet.Batch())
	if fleet.Snapshot().Len() != 0 {
		t.Error("a batch was published at once")
	}
	if fleet.Publish().Len() != 1 || fleet.Snapshot().Len() != 1 {
		t.Error("Publish left out the batch")
	}
}

func TestEachWriterSeesItsOwnChange(t *testing.T) {
	fleet := scenario.Fleet()
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := range 50 {
				name := fmt.Sprint(writer, "-", i)
				scenario.Node(name).AddTo(fleet.Writer)
				if fleet.Snapshot().Get(name) == nil {
					t.Errorf("node %s is missing after its change returned", name)
				}
			}
		})
	}
	writers.Wait()
	if got := fleet.Snapshot().Len(); got != 200 {
		t.Errorf("got %d nodes, want 200", got)
	}
}

func BenchmarkPublish(b *testing.B) {
	var nodes []scenario.NodeBuilder
	for i := range 5000 {
		nodes = append(nodes, scenario.Node(fmt.Sprint("n", i)).Exporter(sample.Machine{Cores: 16, MemoryGiB: 256, GPUs: 4}))
	}
	fleet := scenario.Fleet(nodes...)
	b.Run("a heartbeat", func(b *testing.B) {
		for b.Loop() {
			fleet.Heartbeat("n7", 1, scenario.Now)
		}
	})
	b.Run("a pod", func(b *testing.B) {
		pod := scenario.Pod("p").Bound()
		for b.Loop() {
			fleet.SetPod("n7", *pod, scenario.Now)
		}
	})
}
