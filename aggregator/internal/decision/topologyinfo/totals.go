package topologyinfo

import (
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSum keeps sums of amounts from overflowing.
const maxSum = 1 << 61

// Rooms gives each node's allocatable and free resources, and how many copies of some pods fit on the node.
type Rooms struct {
	fleet       cache.Snapshot
	staleBefore time.Time
	pods        []string
	// fits has, for each of pods, the nodes on which that pod fits.
	fits     []map[string]*headroomv1.NodeFits
	warnings []string
}

// NewRooms takes the fits that were counted on the same snapshot of the fleet. fits may be nil.
func NewRooms(fleet cache.Snapshot, staleBefore time.Time, fits *headroomv1.Fits) Rooms {
	r := Rooms{fleet: fleet, staleBefore: staleBefore, warnings: fits.GetWarnings()}
	for _, pod := range fits.GetPods() {
		byNode := make(map[string]*headroomv1.NodeFits, len(pod.GetNodes()))
		for _, nodeFits := range pod.GetNodes() {
			byNode[nodeFits.GetNode()] = nodeFits
		}
		r.pods = append(r.pods, pod.GetPod())
		r.fits = append(r.fits, byNode)
	}
	return r
}

// unitTotals is a sum over the nodes of a topology unit.
type unitTotals struct {
	nodes, unavailable int32
	allocatable, free  amount.Map
	unknown            map[string]bool
	fits               []*headroomv1.UnitFits
	sample             bool
}

func (r Rooms) emptyTotals() *unitTotals {
	empty := &unitTotals{allocatable: amount.Map{}, free: amount.Map{}, unknown: map[string]bool{}}
	for _, pod := range r.pods {
		empty.fits = append(empty.fits, &headroomv1.UnitFits{Pod: pod})
	}
	return empty
}

// of returns the totals of one node. A node that cannot take pods has nothing free.
func (r Rooms) of(name string) *unitTotals {
	node := r.fleet.Get(name)
	totals := r.emptyTotals()
	totals.nodes = 1
	totals.sample = node.Sample
	for i, byNode := range r.fits {
		totals.fits[i].Count = byNode[name].GetCount()
		totals.fits[i].Possible = byNode[name].GetPossible()
	}
	totals.addTotals(node.Summary())
	for _, item := range node.Devices {
		if item.Origin == class.DRA && item.Plain() {
			totals.addDevice(item)
		}
	}
	schedulable := !node.Cordoned && !node.NotReady && !node.Setting.NoKubelet
	if !schedulable || node.StaleAt(r.staleBefore) {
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
		if used, known := requested[resource]; known {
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
		t.allocatable[resource] = min(maxSum, t.allocatable[resource]+total)
		t.free[resource] = min(maxSum, t.free[resource]+other.free[resource])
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
