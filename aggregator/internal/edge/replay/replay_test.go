package replay

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawNode(t *rapid.T, name string) Node {
	node := Node{
		Name: name, Labels: map[string]string{"model": oneOf(t, "model", "a", "b")},
		Allocatable: map[string]string{"cpu": oneOf(t, "cpu", "16", "32"), "memory": oneOf(t, "memory", "32Gi", "64Gi"), "pods": oneOf(t, "pods", "110", "4")},
	}
	switch oneOf(t, "sort", "shared", "shared", "shared", "shared", "plain", "plugin", "kubelet") {
	case "shared":
		node.SharedGPUs = oneOf(t, "gpus", 2, 1, 4)
	case "plugin":
		node.Allocatable[sample.GPU] = "2"
	case "kubelet":
		node.Snapshot = sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 1, Labels: node.Labels}.Snapshot(name)
	}
	return node
}

func drawPod(t *rapid.T, second int) Pod {
	limits := map[string]string{"cpu": oneOf(t, "cpu", "2", "500m", "6"), "memory": oneOf(t, "memory", "2Gi", "12Gi")}
	switch gpu := oneOf(t, "gpu", "0.47", "0.81", "0.16", "0.3", "1", "2", "", "plugin"); gpu {
	case "":
	case "plugin":
		limits[sample.GPU] = "1"
	default:
		limits[amount.ClassPrefix+GPU] = gpu
	}
	pod := Pod{Spec: &headroomv1.PodSpec{Containers: []*headroomv1.ContainerSpec{{Limits: limits}}}, Arrives: time.Unix(int64(second), 0)}
	if model := oneOf(t, "model", "", "", "", "a", "b"); model != "" {
		pod.Spec.NodeSelector = map[string]string{"model": model}
	}
	if stay := oneOf(t, "stay", 0, 0, 3, 10); stay > 0 {
		pod.Leaves = time.Unix(int64(second+stay), 0)
	}
	return pod
}

func TestEveryPodGoesWhereAdviceWouldSendIt(t *testing.T) {
	placed := 0
	refused := 0
	seeded.Check(t, func(t *rapid.T) {
		nodes := []Node{{Name: "z", SharedGPUs: 2, Allocatable: map[string]string{"cpu": "8", "memory": "32Gi"}}}
		for i := range 6 {
			nodes = append(nodes, drawNode(t, fmt.Sprint("n", i)))
		}
		c, err := newCluster(nodes)
		if err != nil {
			t.Fatal(err)
		}
		strategy := oneOf(t, "strategy", placement.LeastFragmentation, placement.LeastFragmentation, placement.Pack, placement.Spread, placement.LeastNUMA)
		r := &run{cluster: c, strategy: strategy, result: &headroomv1.ReplayResult{}, leaving: btree.NewBTreeG(departsBefore)}
		for i := range 30 {
			pod := drawPod(t, i)
			r.advance(pod)
			view := c.fleet.Publish()
			query := placement.QueryFor(podspec.Parse(pod.Spec))
			query.Strategy = strategy
			request, err := placement.NewRequest(placement.Fleet{Snapshot: view}, query)
			if err != nil {
				t.Fatal(err)
			}
			advice, _ := placement.Advise(context.Background(), request)
			got, _ := r.offer(context.Background(), i, pod)
			if (got == nil) != (len(advice.Placements) == 0) {
				t.Fatalf("pod %d: got %v, and the advice is %v", i, got, message.Advice(advice))
			}
			if got == nil {
				refused++
				continue
			}
			placed++
			want := advice.Placements[0]
			want.Rank = i
			if diff := cmp.Diff(message.Placement(want), message.Placement(got), protocmp.Transform()); diff != "" {
				t.Fatalf("pod %d: %s", i, diff)
			}
		}
	})
	if placed < 1000 || refused < 100 {
		t.Errorf("%d pods were placed and %d refused, too few to prove much", placed, refused)
	}
}
