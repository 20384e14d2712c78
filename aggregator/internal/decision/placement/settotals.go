package placement

import "github.com/headroom/headroom/aggregator/internal/model/amount"

// lacksTotals reports whether the steps ask for more of some resource than all nodes together have left.
func (p *planner) lacksTotals(steps []step) bool {
	missing := amount.Map{}
	for _, s := range steps {
		for _, pod := range s.pods() {
			for _, request := range pod.Shape.Requests() {
				missing[request.Resource] = min(amount.Max, missing[request.Resource]+min(amount.Max/maxPods, request.Amount)*int64(pod.Count))
			}
		}
	}
	delete(missing, amount.Storage) // A node that lists no storage may still have some.
	for row := range p.fleet.RowsIn(p.wantedNodes()) {
		node := p.candidate(row.Name, row.Node)
		if node.Stale || node.Kubelet.Totals == nil {
			return false
		}
		for _, total := range node.Kubelet.Totals {
			left := total.Allocatable - total.Least + total.Leaving
			if node.Node.Kubelet != nil && node.Node.Kubelet.Offers(total.Resource) {
				left = max(left, int64(node.Node.Kubelet.FreeSlots(total.Resource)))
			}
			missing[total.Resource] = max(0, missing[total.Resource]-max(0, left))
		}
	}
	for resource, short := range missing {
		// A resource that no node lists may be served by a DeviceClass.
		if short > 0 && (amount.IsNative(resource) || !p.fleet.HasSlices) {
			return true
		}
	}
	return false
}
