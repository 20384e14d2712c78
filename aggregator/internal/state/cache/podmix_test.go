package cache_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/seeded"
)

// growths is all that advice reads of a mix, for one pod.
func growths(v cache.Snapshot) map[string]float64 {
	asks := []kubelet.Request{{Resource: amount.CPU, Amount: 6000}, {Resource: sample.GPU, Amount: 1}}
	byNode := map[string]float64{}
	for node := range v.From("") {
		byNode[node.Name] = v.Mix().Growth(node.Free(), v.Mix().Selectors.Matching(node.Facts), asks, nil)
	}
	return byNode
}

func TestMixDependsOnTheViewAloneAndNotOnWhenItWasAskedFor(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		followed := cache.New()
		var changes []func(*cache.Cache)
		var views []cache.Snapshot
		for range 25 {
			node := fmt.Sprint("n", rapid.IntRange(0, 2).Draw(t, "node"))
			gpuModel := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "model")
			spec := sample.Pod{CPUs: rapid.IntRange(1, 12).Draw(t, "cpus"), MemoryGiB: 1, GPUs: rapid.IntRange(0, 2).Draw(t, "gpus")}.Spec()
			if gpuModel != "" {
				spec.NodeSelector = map[string]string{"model": gpuModel}
			}
			pod := workload.NewPod(fmt.Sprint("ns/", rapid.IntRange(0, 3).Draw(t, "pod")), podspec.Parse(spec))
			object := &model.Object{Labels: map[string]string{"model": gpuModel}, Allocatable: amount.Map{amount.CPU: 32000, amount.Memory: 1 << 36, sample.GPU: 8}}
			addNode := func(f *cache.Cache) { _ = f.SetObject(node, object) }
			addPod := func(f *cache.Cache) { f.SetPod(node, *pod, time.Time{}) }
			kinds := []func(*cache.Cache){
				addNode, addPod, addNode, addPod,
				func(f *cache.Cache) { f.SetWaiting(pod.Name, pod) },
				func(f *cache.Cache) { f.SetWaiting(pod.Name, nil) },
				func(f *cache.Cache) { f.ForgetPod(node, pod) },
				func(f *cache.Cache) { f.DeleteNode(node, time.Unix(1, 0)) },
			}
			change := kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "change")]
			change(followed)
			changes = append(changes, change)
			views = append(views, followed.Snapshot())
			views[len(views)-1-rapid.IntRange(0, min(3, len(views)-1)).Draw(t, "asked")].Mix()
		}
		for i, view := range views {
			fresh := cache.New()
			for _, change := range changes[:i+1] {
				change(fresh)
			}
			if diff := cmp.Diff(growths(fresh.Snapshot()), growths(view)); diff != "" {
				t.Fatalf("after change %d: %s", i, diff)
			}
		}
	})
}
