package capacity

import (
	"math"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// shapeFit says how many pods of one shape fit on one node.
type shapeFit struct {
	*shape
	// byTotals is how many pods the node's free amounts cover. admitted is how many of those the kubelet admits.
	byTotals, admitted float64
	// byResource has an entry for each of the shape's needs.
	byResource []resourceFit
}

// resourceFit says how a shape fits one resource of a node.
type resourceFit struct {
	// pods is how many pods the resource alone covers.
	pods float64
	// slivers is the free amount of a device resource that is in parts too small for the shape.
	slivers float64
}

// roundDown rounds down, but allows for the rounding errors of floating-point sums.
func roundDown(n float64) float64 { return math.Floor(n + 1e-6) }

// fit counts how many pods of a shape fit on the node. possible is false if even the empty node is too small for one.
func (r *freeResources) fit(s *shape) (_ shapeFit, possible bool) {
	fit := shapeFit{
		shape:      s,
		byTotals:   r.free[amount.Pods],
		byResource: make([]resourceFit, len(s.needs)),
	}
	for i, need := range s.needs {
		resource := need.resource
		request := need.request
		total, _ := r.node.Setting.Totals.Find(resource)
		size := toFigureUnits(resource, total.Allocatable)
		free := r.free[resource]
		if !amount.IsNative(resource) {
			size, free = r.freeInParts(resource, request/float64(s.deviceCounts[resource]))
			fit.byResource[i].slivers = r.free[resource] - free
		}
		if size < request {
			return fit, false
		}
		fit.byResource[i].pods = roundDown(free / request)
		fit.byTotals = min(fit.byTotals, fit.byResource[i].pods)
	}
	fit.admitted = fit.byTotals
	kubeletDecides := r.node.Kubelet != nil && r.node.Kubelet.Grants(s.pod)
	if kubeletDecides && fit.byTotals > 0 {
		fit.admitted = float64(s.copies.Count(r.node, int(fit.byTotals)))
	}
	return fit, true
}

// freeInParts returns how much of a device resource the node has, and how much of that is free in parts of a given size.
func (r *freeResources) freeInParts(resource string, partSize float64) (size, free float64) {
	for _, item := range r.items[resource] {
		size += toDevices(item.Size())
		if item.Form == class.Many || item.Form == class.Amount {
			free += item.free
		} else {
			free += min(item.free, roundDown(item.free/partSize)*partSize)
		}
	}
	return size, free
}
