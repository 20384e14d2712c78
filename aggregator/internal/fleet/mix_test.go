package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/sample"
	"github.com/headroom/headroom/aggregator/internal/workload"
	"github.com/headroom/headroom/internal/seeded"
)

// growths is all that advice reads of a mix, for one pod.
func growths(v fleet.View) map[string]float64 {
	asks, byNode := []admission.Ask{{Resource: amount.CPU, Amount: 6000}, {Resource: sample.GPU, Amount: 1}}, map[string]float64{}
	for node := range v.From("") {
		byNode[node.Name] = v.Mix().Growth(node.Room(), v.Mix().Reach(node.Facts), asks, nil)
	}
	return byNode
}

func TestMixDependsOnTheViewAloneAndNotOnWhenItWasAskedFor(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var followed fleet.Fleet
		var changes []func(*fleet.Fleet)
		var views []fleet.View
		for range 25 {
			node, model := fmt.Sprint("n", rapid.IntRange(0, 2).Draw(t, "node")), rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "model")
			spec := sample.Pod{CPUs: rapid.IntRange(1, 12).Draw(t, "cpus"), MemoryGiB: 1, GPUs: rapid.IntRange(0, 2).Draw(t, "gpus")}.Spec()
			if model != "" {
				spec.NodeSelector = map[string]string{"model": model}
			}
			pod := workload.Resident(fmt.Sprint("ns/", rapid.IntRange(0, 3).Draw(t, "pod")), spec)
			object := &fleet.Object{Labels: map[string]string{"model": model}, Allocatable: amount.Map{amount.CPU: 32000, amount.Memory: 1 << 36, sample.GPU: 8}}
			addNode, addPod := func(f *fleet.Fleet) { _ = f.SetObject(node, object) }, func(f *fleet.Fleet) { f.SetPod(node, *pod, time.Time{}) }
			kinds := []func(*fleet.Fleet){
				addNode, addPod, addNode, addPod,
				func(f *fleet.Fleet) { f.SetWaiting(pod.Name, pod) },
				func(f *fleet.Fleet) { f.SetWaiting(pod.Name, nil) },
				func(f *fleet.Fleet) { f.ForgetPod(node, pod) },
				func(f *fleet.Fleet) { f.DeleteNode(node, time.Unix(1, 0)) },
			}
			change := kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "change")]
			change(&followed)
			changes, views = append(changes, change), append(views, followed.View())
			views[len(views)-1-rapid.IntRange(0, min(3, len(views)-1)).Draw(t, "asked")].Mix()
		}
		for i, view := range views {
			var fresh fleet.Fleet
			for _, change := range changes[:i+1] {
				change(&fresh)
			}
			if diff := cmp.Diff(growths(fresh.View()), growths(view)); diff != "" {
				t.Fatalf("after change %d: %s", i, diff)
			}
		}
	})
}
