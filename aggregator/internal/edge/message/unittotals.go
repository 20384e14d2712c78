package message

import (
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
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
	fits     []map[string]placement.NodeFits
	warnings []string
}

func newNodeTotals(view topologies.View) nodeTotals {
	n := nodeTotals{fleet: view.Snapshot, staleBefore: view.StaleBefore, warnings: wording.Warnings(view.Fits.Warnings)}
	for _, pod := range view.Fits.Pods {
		byNode := make(map[string]placement.NodeFits, len(pod.Nodes))
		for _, onNode := range pod.Nodes {
			byNode[onNode.Node.Name] = onNode
		}
		n.pods = append(n.pods, pod.Pod)
		n.fits = append(n.fits, byNode)
	}
	return n
}

// unitTotals is a sum over the nodes of a topology unit.
type unitTotals struct {
	nodes, unavailable int32
	allocatable, free  amount.Map
	unknown            map[string]bool
	fits               []*headroomv1.UnitFits
	sample             bool
}

func (n nodeTotals) emptyTotals() *unitTotals {
	empty := &unitTotals{allocatable: amount.Map{}, free: amount.Map{}, unknown: map[string]bool{}}
	for _, pod := range n.pods {
		empty.fits = append(empty.fits, &headroomv1.UnitFits{Pod: pod})
	}
	return empty
}

// of returns the totals of one node. A node that cannot take pods has nothing free.
func (n nodeTotals) of(name string) *unitTotals {
	node := n.fleet.Get(name)
	totals := n.emptyTotals()
	totals.nodes = 1
	totals.sample = node.Sample
	for i, byNode := range n.fits {
		totals.fits[i].Count = int32(byNode[name].Sure)
		totals.fits[i].Possible = int32(byNode[name].Possible)
	}
	totals.addTotals(nodereport.Summary(node))
	for _, item := range node.Devices {
		if item.Origin == class.DRA && item.Plain() {
			totals.addDevice(item)
		}
	}
	schedulable := !node.Cordoned && !node.NotReady && !node.Setting.NoKubelet
	if !schedulable || node.StaleAt(n.staleBefore) {
		totals.unavailable = 1
		totals.free = nil
		totals.unknown = nil
	}
	return totals
}

// addTotals reads a node's summary, so that the totals of a unit agree with the list of its nodes.
func (t *unitTotals) addTotals(summary *headroomv1.NodeSummary) {
	// amount.Format wrote both maps, so parsing cannot fail.
	allocatable, _ := amount.Parse(summary.GetAllocatable())
	requested, _ := amount.Parse(summary.GetRequested())
	for resource, total := range allocatable {
		if total == 0 {
			continue
		}
		t.allocatable[resource] = total
		used, known := requested[resource]
		if known {
			t.free[resource] = max(0, total-used)
		} else {
			t.unknown[resource] = true
		}
	}
	if len(allocatable) == 0 {
		t.unknown[amount.CPU] = true
		t.unknown[amount.Memory] = true
	}
}

func (t *unitTotals) addDevice(item class.Item) {
	t.allocatable[item.Resource]++
	switch {
	case item.Status == class.Unknown:
		t.unknown[item.Resource] = true
	case item.Status == class.Ready && item.Used.Units == 0:
		t.free[item.Resource]++
	}
}

func (t *unitTotals) add(other *unitTotals) {
	t.nodes += other.nodes
	t.unavailable += other.unavailable
	t.sample = t.sample || other.sample
	for resource, total := range other.allocatable {
		t.allocatable[resource] = min(maxUnitSum, t.allocatable[resource]+total)
		t.free[resource] = min(maxUnitSum, t.free[resource]+other.free[resource])
	}
	maps.Copy(t.unknown, other.unknown)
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
	u.PartlyUnknown = slices.Sorted(maps.Keys(t.unknown))
	for resource, total := range t.allocatable {
		u.Allocatable[resource] = amount.Format(resource, total)
		u.Free[resource] = amount.Format(resource, t.free[resource])
	}
	return u
}
