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

// mostInSum keeps sums from overflowing.
const mostInSum = 1 << 61

// Rooms tells the room on each node.
type Rooms struct {
	view        cache.Snapshot
	staleBefore time.Time
	pods        []string
	// fits holds, for each of the pods, the nodes with room for it.
	fits     []map[string]*headroomv1.NodeFits
	warnings []string
}

// NewRooms takes the fits that were counted on the same view, or nil.
func NewRooms(view cache.Snapshot, staleBefore time.Time, fits *headroomv1.Fits) Rooms {
	r := Rooms{view: view, staleBefore: staleBefore, warnings: fits.GetWarnings()}
	for _, pod := range fits.GetPods() {
		byNode := make(map[string]*headroomv1.NodeFits, len(pod.GetNodes()))
		for _, own := range pod.GetNodes() {
			byNode[own.GetNode()] = own
		}
		r.pods = append(r.pods, pod.GetPod())
		r.fits = append(r.fits, byNode)
	}
	return r
}

// room is a sum over nodes.
type room struct {
	nodes, unavailable int32
	allocatable, free  amount.Map
	unknown            map[string]bool
	fits               []*headroomv1.UnitFits
	sample             bool
}

func (r Rooms) none() *room {
	empty := &room{allocatable: amount.Map{}, free: amount.Map{}, unknown: map[string]bool{}}
	for _, pod := range r.pods {
		empty.fits = append(empty.fits, &headroomv1.UnitFits{Pod: pod})
	}
	return empty
}

func (r Rooms) of(name string) *room {
	node := r.view.Get(name)
	own := r.none()
	own.nodes = 1
	own.sample = node.Sample
	for i, byNode := range r.fits {
		own.fits[i].Count = byNode[name].GetCount()
		own.fits[i].Possible = byNode[name].GetPossible()
	}
	own.addTotals(node.Summary())
	for _, it := range node.Devices {
		if it.Origin == class.DRA && it.Plain() {
			own.addDevice(it)
		}
	}
	if node.Cordoned || node.NotReady || node.Setting.NoKubelet || node.StaleAt(r.staleBefore) {
		own.unavailable = 1
		own.free = nil
		own.unknown = nil
	}
	return own
}

// addTotals goes by the summary, so that a unit agrees with the list of its nodes.
func (r *room) addTotals(summary *headroomv1.NodeSummary) {
	// Both were written by amount.Format.
	allocatable, _ := amount.Parse(summary.GetAllocatable())
	requested, _ := amount.Parse(summary.GetRequested())
	for resource, total := range allocatable {
		if total == 0 {
			continue
		}
		r.allocatable[resource] = total
		if used, known := requested[resource]; known {
			r.free[resource] = max(0, total-used)
		} else {
			r.unknown[resource] = true
		}
	}
	if len(allocatable) == 0 {
		r.unknown[amount.CPU] = true
		r.unknown[amount.Memory] = true
	}
}

func (r *room) addDevice(it class.Item) {
	r.allocatable[it.Resource]++
	switch {
	case it.Status == class.Unknown:
		r.unknown[it.Resource] = true
	case it.Status == class.Ready && it.Used.Units == 0:
		r.free[it.Resource]++
	}
}

func (r *room) add(other *room) {
	r.nodes = r.nodes + other.nodes
	r.unavailable = r.unavailable + other.unavailable
	r.sample = r.sample || other.sample
	for resource, total := range other.allocatable {
		r.allocatable[resource] = min(mostInSum, r.allocatable[resource]+total)
		r.free[resource] = min(mostInSum, r.free[resource]+other.free[resource])
	}
	maps.Copy(r.unknown, other.unknown)
	for i, own := range other.fits {
		r.fits[i].Count += own.GetCount()
		r.fits[i].Possible += own.GetPossible()
	}
}

func (r *room) fill(u *headroomv1.TopologyUnit) *headroomv1.TopologyUnit {
	u.Nodes = r.nodes
	u.UnavailableNodes = r.unavailable
	u.Sample = r.sample
	u.Fits = r.fits
	u.Allocatable = map[string]string{}
	u.Free = map[string]string{}
	u.PartlyUnknown = slices.Sorted(maps.Keys(r.unknown))
	for resource, total := range r.allocatable {
		u.Allocatable[resource] = amount.Format(resource, total)
		u.Free[resource] = amount.Format(resource, r.free[resource])
	}
	return u
}
