package allot

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// option is an item that a request could take from.
type option struct {
	item int
	smallestUse
}

// findOptions returns the options of each request and sets s.amounts. It records in the solution a shortage of the
// first request without options, and any doubt or CEL failure.
func (s *solver) findOptions(solution *Solution) [][]option {
	options := make([][]option, len(s.Requests))
	s.amounts = make([]int64, len(s.Requests))
	for r := range s.Requests {
		var largestLeft int64
		options[r], s.amounts[r], largestLeft = s.optionsFor(r, solution)
		if options[r] == nil && solution.Shortage == nil {
			solution.Shortage = &Shortage{Request: r, Need: s.amounts[r], Have: largestLeft}
		}
	}
	return options
}

// optionsFor returns the options and the amount of the request at an index. largestLeft is the most that is left of a
// device that matches but has too little.
func (s *solver) optionsFor(r int, solution *Solution) (options []option, amount, largestLeft int64) {
	request := &s.Requests[r]
	amount = request.Amount
	if request.All {
		amount = class.One
	}
	var matchingUnits int64
	for i := range s.Inventory {
		device := &s.Inventory[i]
		full := !device.HasFreeUnits()
		if full && !request.All {
			continue
		}
		match := request.Match(device)
		if match == class.No {
			continue
		}
		if device.MultiNode && !s.Reaches(device.Device) {
			continue
		}
		if match == class.Failed {
			solution.Failed = device
			solution.FailedRequest = r
			continue
		}
		if hasUnits(device) {
			matchingUnits += device.Units
		} else {
			matchingUnits++
		}
		if full || device.Tainted(request.Tolerations) {
			continue
		}
		if s.ledger.Blocks(device, device.Used) {
			continue
		}
		uncertain := match == class.Unsure || device.Status == class.Unknown
		if uncertain && !s.AllowUnknown {
			solution.Doubtful = true
			continue
		}
		use, ok := request.smallestUseOf(device.Device, amount)
		if ok && device.Fits(device.Used, use.Use) {
			options = append(options, option{i, use})
			continue
		}
		fromOneDevice := amount < class.One || device.Form == class.Amount
		left := unusedSize(device)
		if fromOneDevice && left < amount {
			largestLeft = max(largestLeft, left)
		}
	}
	if request.All {
		amount = max(1, min(matchingUnits, class.MaxAmount/class.One)) * class.One
	}
	return options, amount, largestLeft
}

// hasUnits reports whether a device is taken in whole units, each of which counts as one device.
func hasUnits(device *class.Item) bool {
	return device.Form == class.Whole || device.Form == class.Many
}

func unusedSize(device *class.Item) int64 { return device.Size() - device.Share(device.Used) }

// rankItems sets the order in which items are taken, and sorts each request's options in that order. Local devices
// come before multi-node devices, common before scarce, and small before large. Among equals, the least Loss comes
// first and then the fullest device, which keeps the others whole.
func (s *solver) rankItems(options [][]option) {
	s.rank = make([]int, len(s.Inventory))
	scarcity := make([]float64, len(s.Inventory))
	loss := make([]float64, len(s.Inventory))
	for _, list := range options {
		for _, o := range list {
			// Until the items are sorted, rank only marks those that have been seen.
			if s.rank[o.item] != 0 {
				continue
			}
			s.rank[o.item] = 1
			device := &s.Inventory[o.item]
			s.preferred = append(s.preferred, o.item)
			scarcity[o.item] = s.DeviceCounts.Scarcity(device)
			if s.Loss != nil {
				loss[o.item] = s.Loss(device, device.Share(o.Use))
			}
		}
	}
	slices.SortFunc(s.preferred, func(i, j int) int {
		a := &s.Inventory[i]
		b := &s.Inventory[j]
		order := cmp.Or(
			falseFirst(a.MultiNode, b.MultiNode),
			cmp.Compare(scarcity[i], scarcity[j]),
			cmp.Compare(a.MemoryBytes, b.MemoryBytes),
			cmp.Compare(loss[i], loss[j]),
		)
		if order != 0 {
			return order
		}
		return cmp.Or(
			cmp.Compare(unusedSize(a), unusedSize(b)),
			slices.Compare(a.NUMA, b.NUMA),
			cmp.Compare(a.Resource, b.Resource),
			i-j,
		)
	})
	for position, i := range s.preferred {
		s.rank[i] = position
	}
	for _, list := range options {
		slices.SortFunc(list, func(a, b option) int { return s.rank[a.item] - s.rank[b.item] })
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
