package message

import (
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/topologies"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxUnitSum keeps sums of amounts from overflowing.
const maxUnitSum = 1 << 61

// nodeTotals gives each node's allocatable and free resources, and how many copies of some pods fit on the node.
type nodeTotals struct {
	fleet       cache.Snapshot
	staleBefore time.Time
	pods        []string
	// fits has, for each of pods, the nodes on which that pod fits.
	fits     []map[string]nodeCopies
	warnings []string
}

// nodeCopies is how many copies of a pod fit on a node.
type nodeCopies struct{ sure, possible int32 }

func newNodeTotals(view topologies.View) nodeTotals {
	n := nodeTotals{fleet: view.Snapshot, staleBefore: view.StaleBefore, warnings: wording.Warnings(view.Fits.Warnings)}
	for _, pod := range view.Fits.Pods {
		byNode := make(map[string]nodeCopies, len(pod.Nodes))
		for _, onNode := range pod.Nodes {
			byNode[onNode.Node.Name] = nodeCopies{sure: int32(onNode.Sure), possible: int32(onNode.Possible)}
		}
		n.pods = append(n.pods, pod.Pod)
		n.fits = append(n.fits, byNode)
	}
	return n
}

// unitTotals is a sum over the nodes of a topology unit.
type unitTotals struct {
	nodes, unavailable int32
	resources          []unitResource
	fits               []*headroomv1.UnitFits
	sample             bool
}

// unitResource is what the nodes of a unit have of one resource.
type unitResource struct {
	name              string
	allocatable, free int64
	// partlyUnknown is set when it is unknown what some node has free.
	partlyUnknown bool
}

func (n nodeTotals) emptyTotals() *unitTotals {
	const usualResources = 6
	empty := &unitTotals{resources: make([]unitResource, 0, usualResources)}
	for _, pod := range n.pods {
		empty.fits = append(empty.fits, &headroomv1.UnitFits{Pod: pod})
	}
	return empty
}

// addNode adds a node to a sum. A node that cannot take pods has nothing free.
func (n nodeTotals) addNode(sum *unitTotals, name string) {
	node := n.fleet.Get(name)
	sum.nodes++
	sum.sample = sum.sample || node.Sample
	for i, byNode := range n.fits {
		sum.fits[i].Count += byNode[name].sure
		sum.fits[i].Possible += byNode[name].possible
	}
	schedulable := !node.Cordoned && !node.NotReady && !node.Setting.NoKubelet
	isAvailable := schedulable && !node.StaleAt(n.staleBefore)
	if !isAvailable {
		sum.unavailable++
	}
	for _, resource := range appendResources(make([]unitResource, 0, 16), node) {
		if !isAvailable {
			resource.free = 0
			resource.partlyUnknown = false
		}
		sum.addResource(resource)
	}
}

// appendResources appends a node's totals, as the node's summary shows them, and then each of its DRA devices.
// A resource whose totals count slots is counted by its devices too.
func appendResources(resources []unitResource, node *model.Node) []unitResource {
	totals := node.Setting.Totals
	if node.Setting.NoKubelet {
		totals = nil
	}
	if len(totals) == 0 {
		resources = append(resources, unitResource{name: amount.CPU, partlyUnknown: true})
		resources = append(resources, unitResource{name: amount.Memory, partlyUnknown: true})
	}
	for _, total := range totals {
		if total.Allocatable == 0 {
			continue
		}
		if node.Devices.HasSlotsOf(total.Resource) {
			resources = append(resources, sharedDevicesOf(node, total.Resource))
			continue
		}
		requested, known := nodereport.Requested(node, total)
		resource := unitResource{name: total.Resource, allocatable: total.Allocatable, partlyUnknown: !known}
		if known {
			resource.free = max(0, total.Allocatable-requested)
		}
		resources = append(resources, resource)
	}
	for i := range node.Devices {
		item := &node.Devices[i]
		if item.Origin != class.DRA || !item.Plain() {
			continue
		}
		device := unitResource{name: item.Resource, allocatable: 1, partlyUnknown: item.Status == class.Unknown}
		if item.Status == class.Ready && item.Used.Units == 0 {
			device.free = 1
		}
		resources = append(resources, device)
	}
	return resources
}

// sharedDevicesOf counts the healthy devices of a resource that has slots. A device is free only if no pod has any of it.
func sharedDevicesOf(node *model.Node, resource string) unitResource {
	devices := unitResource{name: resource}
	for i := range node.Devices {
		item := &node.Devices[i]
		if item.Resource != resource || item.Status == class.Unhealthy {
			continue
		}
		devices.allocatable++
		switch {
		case item.Status == class.Unknown || item.MayBeUnused:
			devices.partlyUnknown = true
		case item.Used.Units+item.Reserved == 0:
			devices.free++
		}
	}
	return devices
}

func (t *unitTotals) addResource(other unitResource) {
	at := slices.IndexFunc(t.resources, func(own unitResource) bool { return own.name == other.name })
	if at < 0 {
		t.resources = append(t.resources, other)
		return
	}
	own := &t.resources[at]
	own.allocatable = min(maxUnitSum, own.allocatable+other.allocatable)
	own.free = min(maxUnitSum, own.free+other.free)
	own.partlyUnknown = own.partlyUnknown || other.partlyUnknown
}

func (t *unitTotals) add(other *unitTotals) {
	t.nodes += other.nodes
	t.unavailable += other.unavailable
	t.sample = t.sample || other.sample
	for _, resource := range other.resources {
		t.addResource(resource)
	}
	for i, fits := range other.fits {
		t.fits[i].Count += fits.GetCount()
		t.fits[i].Possible += fits.GetPossible()
	}
}

// fill copies the totals into a unit, and returns that unit.
func (t *unitTotals) fill(u *headroomv1.TopologyUnit) *headroomv1.TopologyUnit {
	u.Nodes = t.nodes
	u.UnavailableNodes = t.unavailable
	u.Sample = t.sample
	u.Fits = t.fits
	u.Allocatable = map[string]string{}
	u.Free = map[string]string{}
	for _, resource := range t.resources {
		if resource.partlyUnknown {
			u.PartlyUnknown = append(u.PartlyUnknown, resource.name)
		}
		if resource.allocatable > 0 {
			u.Allocatable[resource.name] = amount.Format(resource.name, resource.allocatable)
			u.Free[resource.name] = amount.Format(resource.name, resource.free)
		}
	}
	slices.Sort(u.PartlyUnknown)
	return u
}
