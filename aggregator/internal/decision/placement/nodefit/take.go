package nodefit

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/internal/vgpu"
)

// take turns the picks that solve a problem into a decision that has yet to be admitted.
func (a *attempt) take(p allot.Problem, picks []allot.Pick) Decision {
	d := Decision{Allocations: slices.Clone(a.allocated), Cost: p.Cost(picks), requests: p.Requests}
	after := slices.Clone(p.Inventory)
	for _, pick := range picks {
		choice := &p.Requests[pick.Request]
		request := a.pod.Requests[choice.Request]
		allocation := Allocation{
			Request: choice.Request,
			name:    request.Name,
			Choice:  choice,
			Item:    p.Inventory[pick.Item],
			Use:     pick.Use,
		}
		isOwnDevice := allocation.Item.Origin != class.Plugin && !allocation.Item.MultiNode
		isOwnClaim := request.Claim == nil || request.Claim.Shared == ""
		allocation.movable = choice.Constraints == nil && isOwnDevice && isOwnClaim
		allocation.Slots, allocation.Numbers = after[pick.Item].Take(pick.Use)
		d.Allocations = append(d.Allocations, allocation)
	}
	d.Cluster = a.clusterResourcesAfter(after[len(a.devices):], d.Allocations)
	d.devices = after[:len(a.devices)]
	d.Raw = a.rawRequests(d.Allocations)
	for _, request := range p.Requests {
		if a.isNative(&request) {
			d.scheduled = append(d.scheduled, request)
		}
	}
	d.Fill = a.fill(d)
	return d
}

// rawRequests returns what each container must ask of device plugins to get some devices, or nil if none must ask.
func (a *attempt) rawRequests(allocations []Allocation) []amount.Map {
	var raw []amount.Map
	add := func(container int, resource string, units int64) {
		if raw == nil {
			raw = make([]amount.Map, len(a.pod.Containers))
		}
		if raw[container] == nil {
			raw[container] = amount.Map{}
		}
		raw[container][resource] += units
	}
	for container := range a.pod.Containers {
		for _, allocation := range AllocationsOf(a.pod, container, allocations) {
			if allocation.Item.Origin != class.Plugin {
				continue
			}
			add(container, allocation.Item.Resource, allocation.Units)
			if allocation.Item.VGPU && allocation.Choice.Amount < class.One {
				for resource, percent := range vgpu.LimitsForShare(allocation.Item.Resource, allocation.Choice.Amount) {
					add(container, resource, percent)
				}
			}
		}
		for _, resource := range a.fromPlugins {
			units := a.pod.Requested(container, resource)
			if units > 0 {
				add(container, resource, units)
			}
		}
	}
	return raw
}

// withoutSchedulerOnly returns the raw requests that a kubelet sees.
func withoutSchedulerOnly(raw []amount.Map) []amount.Map {
	seen := make([]amount.Map, len(raw))
	for i, requests := range raw {
		seen[i] = maps.Clone(requests)
		maps.DeleteFunc(seen[i], func(resource string, _ int64) bool { return vgpu.IsSchedulerOnly(resource) })
	}
	return seen
}

func (a *attempt) fill(d Decision) []Fill {
	var fills []Fill
	for i := range d.requests {
		fill := Fill{Label: a.pod.Label(&d.requests[i]), Class: d.requests[i].Class}
		for _, allocation := range d.Allocations {
			item := &allocation.Item
			if allocation.Choice == nil || item.Origin == class.Plugin || item.MultiNode {
				continue
			}
			if fill.Class == nil || item.In(fill.Class) == class.Yes {
				fill.Taken += float64(item.Share(allocation.Use))
			}
		}
		if fill.Taken > 0 && !slices.ContainsFunc(fills, func(f Fill) bool { return f.Label == fill.Label }) {
			fills = append(fills, fill)
		}
	}
	return fills
}
