package whatif

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// arrival is a pod that is on its way to the node of a placement.
type arrival struct {
	pod       *model.Pod
	placement *placement.Placement
}

// withPlaced returns a fleet with the pods of some advice on their nodes, and without the pods that stop for them.
func withPlaced(fleet placement.Fleet, advice *placement.Advice) placement.Fleet {
	var arrivals []arrival
	for _, p := range advice.Placements {
		arrivals = append(arrivals, arrival{pod: new(*p.Pod.Pod), placement: p})
	}
	nodes := map[string]*model.Node{}
	for name, pods := range stoppedPodsByNode(fleet, advice) {
		nodes[name] = fleet.Get(name).WithoutPods(pods)
	}
	return withArrivals(fleet, nodes, arrivals)
}

// stoppedPodsByNode returns the running pods that would stop for the placements of some advice.
func stoppedPodsByNode(fleet placement.Fleet, advice *placement.Advice) map[string][]*model.Pod {
	stopped := sets.New(advice.Stopped...)
	for _, p := range advice.Placements {
		stopped.Insert(p.Victims...)
	}
	if len(stopped) == 0 {
		return nil
	}
	byNode := map[string][]*model.Pod{}
	for node := range fleet.From("") {
		for _, pod := range node.Pods {
			if stopped.Has(pod) {
				byNode[node.Name] = append(byNode[node.Name], pod)
			}
		}
	}
	return byNode
}

// withArrivals returns a fleet in which some nodes are replaced, and some pods have taken their resources and devices.
// It changes the map of nodes and the arriving pods.
func withArrivals(fleet placement.Fleet, nodes map[string]*model.Node, arrivals []arrival) placement.Fleet {
	pods := map[string][]*model.Pod{}
	for _, a := range arrivals {
		name := a.placement.Node.Name
		if nodes[name] == nil {
			nodes[name] = fleet.Get(name)
		}
		a.pod.Shape = a.placement.Shape
		a.pod.Requests = a.placement.Shape.Requests()
		a.pod.Pending = true
		pods[name] = append(pods[name], a.pod)
		if devices := newlyTakenDevices(a.placement); devices != nil {
			nodes[name] = nodes[name].WithDevicesTaken(a.pod, devices)
		}
	}
	for name, arriving := range pods {
		nodes[name] = nodes[name].WithPendingPods(arriving)
	}
	fleet.Snapshot = fleet.WithNodes(nodes)
	return fleet
}

// newlyTakenDevices returns the devices of a placement that its pod's requests do not account for, and that were free before.
func newlyTakenDevices(p *placement.Placement) []model.HeldDevice {
	var devices []model.HeldDevice
	for _, allocation := range p.Allocations {
		if allocation.Item.Origin != class.Plugin && allocation.Choice != nil {
			devices = append(devices, allocation.Held())
		}
	}
	return devices
}
