package allot

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Problem is a pod's requests and the devices that may serve them.
type Problem struct {
	Inventory    class.Inventory
	Requests     []DeviceRequest
	DeviceCounts *class.DeviceCounts
	// Reaches reports whether the node can use a multi-node device.
	Reaches func(*class.Device) bool
	// AllowUnknown also allows devices whose state or attributes are unknown.
	AllowUnknown bool
	// Loss returns the cost of taking a share of a device, which orders devices that are equally scarce. It may be
	// nil.
	Loss func(device *class.Item, share int64) float64
}

// Pick is what one request takes of one item. Want and Item are indexes into the problem's Wants and Stock.
type Pick struct {
	Request, Item int
	class.Use
}

// Shortage says why a problem has no solution.
type Shortage struct {
	// Request is the index of the request that cannot be served, or -1 when amounts alone do not explain the failure.
	Request int
	// Need is the amount that the request asks for, and Have the most that it could get.
	Need, Have int64
	// Competing lists the other requests that compete for the same devices.
	Competing []int
}

// Solution has either Picks or a Shortage.
type Solution struct {
	Picks    []Pick
	Shortage *Shortage
	// Doubtful is set when a Hopeful problem would have had more devices to choose from.
	Doubtful bool
	// Failed is a free item on which a request's CEL expression fails, and FailedWant is the index of that request.
	Failed        *class.Item
	FailedRequest int
}

// solver holds a problem's state while choices are tried and undone.
type solver struct {
	Problem
	steps  *budget.Steps
	ledger *class.Ledger
	used   []class.Use
	// amounts holds the amount of each request, with All replaced by a number.
	amounts []int64
	// preferred lists the items in the order in which they should be taken, and rank gives each item's position in
	// that list.
	preferred, rank []int
	picks           []Pick
}

// Solve takes the least scarce devices that serve every request. A Shortage is proven only if steps is not exhausted.
// Picks are valid in either case.
func Solve(p Problem, steps *budget.Steps) Solution {
	s := &solver{
		Problem: p,
		steps:   steps,
		ledger:  class.NewLedger(p.Inventory),
		used:    make([]class.Use, len(p.Inventory)),
	}
	for i := range p.Inventory {
		s.used[i] = p.Inventory[i].Used
	}
	var solution Solution
	options := s.findOptions(&solution)
	if solution.Shortage != nil {
		return solution
	}
	s.rankItems(options)
	_, solution.Shortage = s.match(options, s.amounts)
	if solution.Shortage != nil {
		return solution
	}
	solution.Picks = s.cheapestUnderConstraints(options)
	if solution.Picks == nil {
		solution.Shortage = &Shortage{Request: -1}
	}
	slices.SortFunc(solution.Picks, func(a, b Pick) int { return cmp.Or(a.Request-b.Request, a.Item-b.Item) })
	return solution
}
