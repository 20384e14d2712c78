package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// daemonSetAndStaticPods returns the DaemonSet pods and static pods that a node like this one would run.
// While a DaemonSet replaces its pod, the node has two pods of it, and the one that stays counts.
func daemonSetAndStaticPods(node *model.Node) []*model.Pod {
	var pods []*model.Pod
	for _, pod := range node.Pods {
		if !pod.BelongsToNode() || pod.Held {
			continue
		}
		earlier := slices.IndexFunc(pods, func(other *model.Pod) bool {
			isSameDaemonSet := other.Workload == pod.Workload && other.Namespace() == pod.Namespace()
			return isSameDaemonSet && strings.HasPrefix(pod.Workload, "DaemonSet/")
		})
		switch {
		case earlier < 0:
			pods = append(pods, pod)
		case pod.Fate == model.Active:
			pods[earlier] = pod
		}
	}
	return pods
}

// withNewNodes returns the fleet with count more nodes that are like a node, but empty and with all devices healthy.
func withNewNodes(ctx context.Context, fleet cache.Snapshot, node *model.Node, count int, labels map[string]string) (cache.Snapshot, error) {
	if node == nil {
		return fleet, errors.New("the fleet has no such node")
	}
	if count < 0 || fleet.Len()+count > cache.MaxNodes {
		return fleet, fmt.Errorf("the count must be above 0, and keep the fleet within its limit of %d nodes", cache.MaxNodes)
	}
	node = withAllDevicesDescribed(fleet, node).WithHealthyDevices()
	pods := daemonSetAndStaticPods(node)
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
			copies[name] = node.AsNew(name, report, pods, labels)
		}
	}
	return fleet.WithNodes(copies), nil
}

// withAllDevicesDescribed returns a node whose report describes all of its devices, if it can. An exporter cannot describe
// a device that failed before the exporter started, so such a node takes the report of another node of its type.
func withAllDevicesDescribed(fleet cache.Snapshot, node *model.Node) *model.Node {
	if !node.HasUndescribedDevices() {
		return node
	}
	key := typeKeyOf(node)
	for other := range fleet.From("") {
		isComplete := other.Report != nil && !other.HasUndescribedDevices()
		if isComplete && typeKeyOf(other) == key {
			return node.AsNew(node.Name, other.Report.WithoutPods(), daemonSetAndStaticPods(node), nil)
		}
	}
	return node
}
