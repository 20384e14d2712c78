package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// newNodeLike returns a copy of a node that runs only the node's DaemonSet pods and static pods. report is the copy's own,
// or nil if the node has none. The given labels replace the node's.
func newNodeLike(node *model.Node, name string, report *model.Report, labels map[string]string) *model.Node {
	daemons := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *model.Pod) bool { return !pod.BelongsToNode() })
	return node.AsNew(name, report, daemons, labels)
}

// withNewNodes returns the fleet with count more nodes that are like a node, but empty and with all devices healthy.
func withNewNodes(ctx context.Context, fleet cache.Snapshot, node *model.Node, count int, labels map[string]string) (cache.Snapshot, error) {
	if node == nil {
		return fleet, errors.New("the fleet has no such node")
	}
	if count < 0 || fleet.Len()+count > cache.MaxNodes {
		return fleet, fmt.Errorf("the count must be above 0, and keep the fleet within its limit of %d nodes", cache.MaxNodes)
	}
	report := node.Report
	if report != nil {
		report = report.WithoutPods().WithHealthyDevices()
	}
	copies := map[string]*model.Node{}
	for i := 1; len(copies) < count; i++ {
		if err := ctx.Err(); err != nil {
			return fleet, err
		}
		name := fmt.Sprintf("new-%s-%d", node.Name, i)
		if fleet.Get(name) == nil {
			copies[name] = newNodeLike(node, name, report, labels)
		}
	}
	return fleet.WithNodes(copies), nil
}
