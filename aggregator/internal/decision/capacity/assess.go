package capacity

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// freeResources is what is free on one node, and how each of the fleet's pod shapes fits there.
type freeResources struct {
	node *model.Node
	// free and items are keyed by resource.
	free  map[string]float64
	items map[string][]freeItem
	fits  []shapeFit
}

// newFreeResources returns an empty value. node is nil for the multi-node devices.
func newFreeResources(node *model.Node) *freeResources {
	return &freeResources{node: node, free: map[string]float64{}, items: map[string][]freeItem{}}
}

type freeItem struct {
	*class.Item
	free float64
}

// assess divides what is free on each reporting node by whether the fleet's pods could use it. The result is
// keyed by node, and has the multi-node devices under the empty name.
func assess(ctx context.Context, fleet placement.Fleet) (map[string]*nodeFigures, error) {
	racks := racksOf(fleet.Snapshot)
	shapes := commonShapes(fleet.Snapshot, racks)
	type shapeInRack struct {
		shape *shape
		rack  int32
	}
	admittedInRack := map[shapeInRack]float64{}
	byNode := map[string]*nodeFigures{}
	var schedulable []*freeResources
	for node := range fleet.From("") {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if node.StaleAt(fleet.StaleBefore) {
			continue
		}
		figures := &nodeFigures{}
		byNode[node.Name] = figures
		r := freeResourcesOf(node, figures)
		if node.Cordoned || node.NotReady {
			r.record(figures, func(resource string) Figures { return Figures{Closed: r.free[resource]} })
			continue
		}
		rack := racks.of(node.Name)
		r.fits = make([]shapeFit, 0, len(shapes))
		for _, s := range shapes {
			fit, possible := r.fit(s)
			if possible {
				r.fits = append(r.fits, fit)
				admittedInRack[shapeInRack{s, rack}] += fit.admitted
			}
		}
		schedulable = append(schedulable, r)
	}
	for _, r := range schedulable {
		rack := racks.of(r.node.Name)
		scatteredFraction := func(fit shapeFit) float64 {
			if fit.gang == 0 {
				return 0
			}
			admitted := admittedInRack[shapeInRack{fit.shape, rack}]
			if admitted <= 0 {
				return 0
			}
			return math.Mod(admitted, float64(fit.gang)) / admitted
		}
		r.record(byNode[r.node.Name], func(resource string) Figures { return r.split(resource, scatteredFraction) })
	}
	byNode[""] = assessMultiNode(fleet.MultiNodeDevices)
	addOversized(fleet.Snapshot, byNode)
	return byNode, nil
}

// assessMultiNode counts every free multi-node device as usable.
func assessMultiNode(devices class.Inventory) *nodeFigures {
	figures := &nodeFigures{}
	r := newFreeResources(nil)
	r.addDevices(devices, figures)
	r.record(figures, func(resource string) Figures { return Figures{FitsCurrentPods: r.free[resource]} })
	return figures
}

// freeResourcesOf returns what is free on a node. It adds the node's unhealthy devices to figures.
func freeResourcesOf(node *model.Node, figures *nodeFigures) *freeResources {
	r := newFreeResources(node)
	podsKnown := !node.MayHaveMorePods && !node.Setting.NoKubelet
	for _, total := range node.Setting.Totals {
		if podsKnown && amount.IsNative(total.Resource) && total.Allocatable > 0 {
			r.free[total.Resource] = toFigureUnits(total.Resource, max(0, total.Allocatable-total.Least))
		}
	}
	r.addDevices(node.Devices, figures)
	return r
}

// addDevices adds the free part of each device. It adds the idle part of each unhealthy or tainted device to figures.
func (r *freeResources) addDevices(inventory class.Inventory, figures *nodeFigures) {
	ledger := class.NewLedger(inventory)
	for i := range inventory {
		item := &inventory[i]
		free := toDevices(freeOf(item, ledger))
		r.free[item.Resource] += free
		r.items[item.Resource] = append(r.items[item.Resource], freeItem{item, free})
		if item.Status != class.Unhealthy && !item.Tainted(nil) {
			continue
		}
		idle := item.Size()
		for _, h := range item.Holdings {
			idle -= item.Share(h.Use)
		}
		figures.addToDevice(item, "", Unhealthy, toDevices(max(0, idle)))
	}
}

// record adds each free resource to figures, divided as split says. A class gets the part that its devices make up.
func (r *freeResources) record(figures *nodeFigures, split func(resource string) Figures) {
	for _, resource := range slices.Sorted(maps.Keys(r.free)) {
		free := r.free[resource]
		if free == 0 {
			continue
		}
		parts := split(resource)
		figures.of(resource).add(&parts, 1)
		for _, item := range r.items[resource] {
			if len(item.Classes) > 0 {
				figures.at(figureKey{classes: item.Membership}).add(&parts, item.free/free)
			}
		}
	}
}

// split divides a free resource into the figures from FitsCurrentPods to Scattered. It takes the mean over the shapes, weighted
// by how much of the resource each shape's pods have. scatteredFraction gives the part of a fit that no whole gang can use.
func (r *freeResources) split(resource string, scatteredFraction func(shapeFit) float64) (sum Figures) {
	free := r.free[resource]
	totalWeight := 0.0
	for _, fit := range r.fits {
		at := slices.IndexFunc(fit.needs, func(need resourceNeed) bool { return need.resource == resource })
		if at < 0 || fit.needs[at].request == 0 {
			continue
		}
		request := fit.needs[at].request
		own := fit.byResource[at]
		weight := request * float64(fit.pods)
		scattered := scatteredFraction(fit)
		sum.add(&Figures{
			Slivers:         own.slivers,
			Remainders:      max(0, free-own.slivers-own.pods*request),
			Stranded:        (own.pods - fit.byTotals) * request,
			NUMAFragments:   (fit.byTotals - fit.admitted) * request,
			Scattered:       fit.admitted * request * scattered,
			FitsCurrentPods: fit.admitted * request * (1 - scattered),
		}, weight)
		totalWeight += weight
	}
	if totalWeight == 0 {
		// No shape requests the resource, so nothing shows that it is unusable.
		return Figures{FitsCurrentPods: free}
	}
	sum.Scale(1 / totalWeight)
	return sum
}

// freeOf returns how much of an item a pod could still get, in thousandths.
func freeOf(item *class.Item, ledger *class.Ledger) int64 {
	if item.Status != class.Ready || item.Tainted(nil) || ledger.Blocks(item, item.Used) {
		return 0
	}
	used := item.Used.Plus(class.Use{Units: item.Reserved}, 1)
	return max(0, item.Size()-item.Share(used))
}
