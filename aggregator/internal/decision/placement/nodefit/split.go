package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
)

// pluginResource returns the extended resource by which a pod asks a device plugin for a device, or "" for any other device.
func pluginResource(item *class.Item) string {
	if item.Origin == class.Plugin {
		return item.Resource
	}
	return ""
}

// narrowed returns a request that matches only the devices that also pass a test.
func narrowed(request allot.DeviceRequest, only func(*class.Item) bool) allot.DeviceRequest {
	before := request.Only
	request.Only = func(item *class.Item) bool { return only(item) && (before == nil || before(item)) }
	return request
}

// split tries every way to divide the remaining requests among device plugins' resources, since the
// kubelet may admit one way and not another. divided says that some request in done has been divided.
func (a *attempt) split(done, rest []allot.DeviceRequest, divided bool) (stop bool) {
	if len(rest) == 0 {
		return divided && a.keep(a.try(done))
	}
	var resources []string
	for _, item := range a.free(a.all, &rest[0]) {
		if !slices.Contains(resources, pluginResource(item)) {
			resources = append(resources, pluginResource(item))
		}
	}
	slices.Sort(resources)
	if len(resources) < 2 || rest[0].All {
		return a.split(append(slices.Clip(done), rest[0]), rest[1:], divided)
	}
	return a.divide(done, rest, rest[0].Amount, resources)
}

// divide tries every way to serve what is left of the request rest[0] from some resources.
func (a *attempt) divide(done, rest []allot.DeviceRequest, left int64, resources []string) (stop bool) {
	if left == 0 {
		return a.split(done, rest[1:], true)
	}
	for i, resource := range resources {
		part := narrowed(rest[0], func(item *class.Item) bool { return pluginResource(item) == resource })
		for part.Amount = left; part.Amount > 0; part.Amount -= class.One {
			if !a.steps.Spend() || a.divide(append(slices.Clip(done), part), rest, left-part.Amount, resources[i+1:]) {
				return true
			}
			if left%class.One != 0 {
				break // A fraction of a device cannot be divided.
			}
		}
	}
	return false
}
