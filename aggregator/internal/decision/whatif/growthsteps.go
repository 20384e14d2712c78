package whatif

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

// This file spreads the pods of the growth over the days until a plan's date.

// growthStep is the pods by which one growingWork grows in some days.
type growthStep struct {
	firstDay, lastDay int
	// sizes has the size of one pod of each of the step's items.
	sizes map[*demandItem]float64
}

// dayRoomRunsOut estimates the day within the step on which room runs out. If 40% of the step's demand was placed, that day is
// 40% of the way through the step.
func (s *growthStep) dayRoomRunsOut(unplaced demand) int {
	var whole, missing float64
	for item, size := range s.sizes {
		whole += size * float64(item.pods)
	}
	for _, part := range unplaced {
		missing += s.sizes[part.demandItem] * float64(part.count)
	}
	return s.firstDay + int(float64(s.lastDay-s.firstDay)*(1-missing/whole))
}

// growthDemand returns the pods that the work grows by, in the order in which they come. peaksOf chooses one curve of a
// projection. nodesScanned is how many nodes are looked at for each shape in each step.
func growthDemand(work []growingWork, days, nodesScanned int, peaksOf func(capacity.Projection) []float64) []*demandItem {
	shapes := 0
	added := make([][]int, len(work))
	for i, w := range work {
		shapes += len(w.shapes)
		added[i] = make([]int, len(w.shapes))
	}
	steps := min(days, max(1, maxNodesScanned/max(1, shapes*nodesScanned)))
	var items []*demandItem
	for number := range steps {
		for i, w := range work {
			step := &growthStep{firstDay: number * days / steps, lastDay: (number + 1) * days / steps, sizes: map[*demandItem]float64{}}
			before := slices.Clone(added[i])
			w.addPods(added[i], w.shareAt(peaksOf(w.Projection)[step.lastDay]))
			for j, shape := range w.shapes {
				if added[i][j] == before[j] {
					continue
				}
				item := podItem(Growing, step.firstDay, shape.spec, added[i][j]-before[j])
				item.step = step
				step.sizes[item] = shape.size
				items = append(items, item)
			}
		}
	}
	return items
}

// addPods raises the number of new pods of each shape until the work has grown by a share. Each shape gets the whole pods
// that are due. The shapes that are closest to their next pod then get that pod too, until nothing is missing.
func (w growingWork) addPods(added []int, share float64) {
	const roundingError = 1e-6
	due := func(j int) float64 { return share*w.shapes[j].total/w.shapes[j].size - float64(added[j]) }
	var order []int
	missing := 0.0
	for j, shape := range w.shapes {
		added[j] += max(0, int(due(j)+roundingError))
		missing += due(j) * shape.size
		order = append(order, j)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(due(b), due(a)) })
	for _, j := range order {
		if missing <= roundingError*w.shapes[j].size {
			return
		}
		added[j]++
		missing -= w.shapes[j].size
	}
}
