package aggregator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/replay"
	"github.com/headroom/headroom/aggregator/internal/edge/trace"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Trace is nodes, and the pods that come to them in this order.
type Trace struct {
	Nodes []TraceNode
	Pods  []TracePod
}

// TraceNode is a node that starts a replay empty.
type TraceNode struct {
	// Snapshot is replayed without its pods, under its kubelet's policy. It is
	// not changed. The other fields are for a node without one, which is judged on its totals.
	Snapshot *headroomv1.NodeSnapshot
	Name     string
	// Allocatable has Kubernetes quantities. Without "pods", the node takes 2,000.
	Labels, Allocatable map[string]string
	// SharedGPUs is asked for as the class "gpu", whole or as a share of one.
	SharedGPUs int
}

// TracePod is one pod, whatever its spec's count.
type TracePod struct {
	Spec *headroomv1.PodSpec
	// A pod without Arrives comes right after the one before it, and one without Leaves stays.
	Arrives, Leaves time.Time
}

// ReadTrace reads two CSV files with the columns of Alibaba's GPU trace. Each source names its file in errors.
func ReadTrace(nodes io.Reader, nodesSource string, pods io.Reader, podsSource string) (t Trace, _ error) {
	var reader trace.Reader
	nodeRows, err := reader.Nodes(nodes, nodesSource)
	if err != nil {
		return t, service.Mark(ErrBadInput, err)
	}
	podRows, err := reader.Pods(pods, podsSource)
	if err != nil {
		return t, service.Mark(ErrBadInput, err)
	}
	for _, node := range nodeRows {
		t.Nodes = append(t.Nodes, TraceNode(node))
	}
	for _, pod := range podRows {
		t.Pods = append(t.Pods, TracePod(pod))
	}
	return t, nil
}

// Replay places the pods as advice would, once under each strategy, and skips
// those that fit nowhere. progress may be nil; it is told how many of all the offers have been made.
func (t Trace) Replay(ctx context.Context, strategies []headroomv1.Strategy, progress func(done, total int)) (*headroomv1.Replay, error) {
	nodes := make([]replay.Node, len(t.Nodes))
	pods := make([]replay.Pod, len(t.Pods))
	for i, node := range t.Nodes {
		nodes[i] = replay.Node(node)
	}
	for i, pod := range t.Pods {
		if err := manifest.CheckPod(cmp.Or(pod.Spec, &headroomv1.PodSpec{})); err != nil {
			return nil, service.Mark(ErrBadInput, fmt.Errorf("pod %d of the trace (%.253s): %w", i+1, pod.Spec.GetName(), err))
		}
		pods[i] = replay.Pod(pod)
	}
	done := 0
	answer, err := replay.Run(ctx, nodes, pods, strategies, func() {
		done++
		if progress != nil {
			progress(done, len(pods)*len(strategies))
		}
	})
	if err != nil && ctx.Err() == nil {
		err = service.Mark(ErrBadInput, err)
	}
	return answer, err
}
