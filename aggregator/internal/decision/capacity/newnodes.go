package capacity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// nodeFactory returns a new node with the given name, and with the given labels replaced.
type nodeFactory func(name string, labels map[string]string) *model.Node

// newNodeFactory returns a factory for copies of a node that run only the node's DaemonSet pods and static pods.
// If the node has a report, change is applied to the report's emptied snapshot.
func newNodeFactory(node *model.Node, change func(*headroomv1.NodeSnapshot)) (nodeFactory, error) {
	var report *model.Report
	if node.Report != nil {
		s, err := node.Report.Snapshot()
		if err != nil {
			return nil, err
		}
		simulate.Empty(s)
		change(s)
		report, err = model.NewReport(s)
		if err != nil {
			return nil, err
		}
	}
	daemons := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *model.Pod) bool { return !isDaemonOrStatic(pod) })
	return func(name string, labels map[string]string) *model.Node {
		return node.AsNew(name, report, daemons, labels)
	}, nil
}

// withCopies returns the fleet with count more nodes that are like a node, but empty and with all devices healthy.
func withCopies(fleet cache.Snapshot, node *model.Node, count int, labels map[string]string) (cache.Snapshot, error) {
	if node == nil {
		return fleet, errors.New("the fleet has no such node")
	}
	if count < 0 || fleet.Len()+count > cache.MaxNodes {
		return fleet, fmt.Errorf("the count must be above 0, and keep the fleet within its limit of %d nodes", cache.MaxNodes)
	}
	newNode, err := newNodeFactory(node, func(s *headroomv1.NodeSnapshot) {
		s.Containers = nil
		for _, device := range s.GetDevices() {
			markHealthy(&device.State)
			for _, slot := range device.GetSlots() {
				markHealthy(&slot.State)
			}
		}
	})
	if err != nil {
		return fleet, err
	}
	copies := map[string]*model.Node{}
	for i := 1; len(copies) < count; i++ {
		name := fmt.Sprintf("new-%s-%d", node.Name, i)
		if fleet.Get(name) == nil {
			copies[name] = newNode(name, labels)
		}
	}
	return fleet.WithNodes(copies), nil
}

func markHealthy(state *headroomv1.DeviceState) {
	if *state == headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY {
		*state = headroomv1.DeviceState_DEVICE_STATE_FREE
	}
}
