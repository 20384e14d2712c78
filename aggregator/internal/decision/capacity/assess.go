package capacity

import (
	"context"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// trial is one shape on one node.
type trial struct {
	*shape
	// covered is how many the node's free amounts cover, and admitted how many of those its kubelet takes.
	covered, admitted float64
	// bound has, for each resource, how many it alone covers. slivers has what is too small to count.
	bound, slivers map[string]float64
}

// vacancy is what is free on one node.
type vacancy struct {
	node   *model.Node
	free   map[string]float64
	items  map[string][]freeItem
	trials []trial
}

type freeItem struct {
	*class.Item
	free float64
}

// assess splits what is free on each node that reports by whether the fleet's
// pods could use it. Each shape counts by how much of the resource its pods take.
func assess(ctx context.Context, f placement.Fleet) (map[string]sheet, error) {
	r := racksOf(f.Snapshot)
	shapes := shapesOf(f.Snapshot, r)
	sheets := map[string]sheet{}
	type gangRack struct {
		*shape
		rack int32
	}
	var open []*vacancy
	inRack := map[gangRack]float64{}
	for node := range f.From("") {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if node.StaleAt(f.StaleBefore) {
			continue
		}
		s := sheet{}
		v := vacancyOf(node, s)
		sheets[node.Name] = s
		if node.Cordoned || node.NotReady {
			v.share(s, func(resource string) Figures { return Figures{Closed: v.free[resource]} })
			continue
		}
		for _, own := range shapes {
			if t, suits := v.try(own); suits {
				v.trials = append(v.trials, t)
				inRack[gangRack{own, r.of(node.Name)}] += t.admitted
			}
		}
		open = append(open, v)
	}
	for _, v := range open {
		v.share(sheets[v.node.Name], func(resource string) Figures {
			return v.split(resource, func(t trial) float64 {
				if room := inRack[gangRack{t.shape, r.of(v.node.Name)}]; t.gang > 0 && room > 0 {
					return math.Mod(room, float64(t.gang)) / room
				}
				return 0
			})
		})
	}
	sheets[""] = sheet{}
	far := &vacancy{free: map[string]float64{}, items: map[string][]freeItem{}}
	far.addStock(f.MultiNodeDevices, sheets[""])
	far.share(sheets[""], func(resource string) Figures { return Figures{Usable: far.free[resource]} })
	addPrized(f.Snapshot, sheets)
	return sheets, nil
}

func vacancyOf(node *model.Node, s sheet) *vacancy {
	v := &vacancy{node: node, free: map[string]float64{}, items: map[string][]freeItem{}}
	for _, total := range node.Setting.Totals {
		if isPlain(total.Resource) && total.Allocatable > 0 && !node.MayHaveMorePods && !node.Setting.NoKubelet {
			v.free[total.Resource] = inUnits(total.Resource, max(0, total.Allocatable-total.Least))
		}
	}
	v.addStock(node.Devices, s)
	return v
}

func (v *vacancy) addStock(stock class.Inventory, s sheet) {
	ledger := class.NewLedger(stock)
	for i := range stock {
		it := &stock[i]
		free := devices(freeOf(it, ledger))
		v.free[it.Resource] = v.free[it.Resource] + free
		v.items[it.Resource] = append(v.items[it.Resource], freeItem{it, free})
		if it.Status != class.Unhealthy && !it.Tainted(nil) {
			continue
		}
		idle := it.Size()
		for _, h := range it.Holdings {
			idle -= it.Share(h.Use)
		}
		for _, resource := range resourcesOf(it) {
			s.of(resource, "")[Unhealthy] += devices(max(0, idle))
		}
	}
}

// share enters each resource's split, and gives a class its devices' part of that.
func (v *vacancy) share(s sheet, split func(resource string) Figures) {
	for resource, free := range v.free {
		if free == 0 {
			continue
		}
		figures := split(resource)
		s.of(resource, "").add(&figures, 1)
		for _, it := range v.items[resource] {
			for _, own := range resourcesOf(it.Item)[1:] {
				s.of(own, "").add(&figures, it.free/free)
			}
		}
	}
}

// whole rounds down, but not what falls short by a rounding error.
func whole(n float64) float64 { return math.Floor(n + 1e-6) }

// try reports whether the node is one that the shape could run on at all.
func (v *vacancy) try(s *shape) (trial, bool) {
	t := trial{
		shape:   s,
		covered: v.free[amount.Pods],
		bound:   map[string]float64{},
		slivers: map[string]float64{},
	}
	for resource, takes := range s.takes {
		total, _ := v.node.Setting.Totals.Find(resource)
		size := inUnits(resource, total.Allocatable)
		countable := v.free[resource]
		if !isPlain(resource) {
			size, countable = v.countable(resource, takes/float64(s.pieces[resource]))
			t.slivers[resource] = v.free[resource] - countable
		}
		if size < takes {
			return t, false
		}
		t.bound[resource] = whole(countable / takes)
		t.covered = min(t.covered, t.bound[resource])
	}
	t.admitted = t.covered
	if v.node.Kubelet == nil || !v.node.Kubelet.Grants(s.pod) {
		return t, true
	}
	if t.covered > 0 {
		t.admitted = min(t.covered, s.admittedOn(v.node, t.covered))
	}
	return t, true
}

// copies is how many of a shape some nodes' resource managers were seen to admit, and whether they refused the next.
type copies struct {
	admitted float64
	ended    bool
}

// admittedOn counts at least as far as wanted, whatever the node's totals.
func (s *shape) admittedOn(node *model.Node, wanted float64) float64 {
	if s.sieve == nil {
		s.sieve = kubelet.NewAnswerCache[*copies](s.pod)
	}
	c := s.sieve.AnswerOnCopies(&node.NUMAFree, func() *copies { return &copies{} })
	if c.ended || c.admitted >= wanted {
		return c.admitted
	}
	outlook := kubelet.NewPossibleStates(node.Kubelet, node.Setting, kubelet.Alignment{})
	for c.admitted = 0; c.admitted < wanted; c.admitted++ {
		d := outlook.Admit(s.pod, kubelet.Options{MorePodsFollow: c.admitted+1 < wanted, IgnoreTotals: true})
		c.ended = d.Verdict == headroomv1.Verdict_VERDICT_NO_FIT
		if c.ended {
			break
		}
		outlook = d.Next
	}
	return c.admitted
}

// countable returns how much of a resource the node has, and how much of that is free in pieces of a size.
func (v *vacancy) countable(resource string, piece float64) (size, free float64) {
	for _, it := range v.items[resource] {
		size += devices(it.Size())
		if it.Form == class.Many || it.Form == class.Amount {
			free += it.free
		} else {
			free += min(it.free, whole(it.free/piece)*piece)
		}
	}
	return size, free
}

// split takes the share of a trial's room that no whole gang could use.
func (v *vacancy) split(resource string, scattered func(trial) float64) (sum Figures) {
	free := v.free[resource]
	weights := 0.0
	for _, t := range v.trials {
		takes := t.takes[resource]
		if takes == 0 {
			continue
		}
		weight := takes * float64(t.pods)
		lost := scattered(t)
		sum.add(&Figures{
			Slivers: t.slivers[resource], Remainders: max(0, free-t.slivers[resource]-t.bound[resource]*takes),
			Stranded: (t.bound[resource] - t.covered) * takes, NUMAFragments: (t.covered - t.admitted) * takes,
			Scattered: t.admitted * takes * lost, Usable: t.admitted * takes * (1 - lost),
		}, weight)
		weights += weight
	}
	if weights == 0 {
		return Figures{Usable: free} // No pod says otherwise.
	}
	sum.Scale(1 / weights)
	return sum
}

func hasMemory(it *class.Item) bool { return it.MemoryBytes > 0 && it.Status == class.Ready }

func holdsOnly(h class.Holding, pod *model.Pod) bool { return slices.Equal(h.Pods, []string{pod.Name}) }
