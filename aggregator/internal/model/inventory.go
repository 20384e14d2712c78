package model

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/vgpu"
)

// deviceName identifies a device on a node.
type deviceName struct{ resource, pool, id string }

// OpaqueDevice stands for devices of which only the resource and the count are known.
func OpaqueDevice(resource string, units int64) *class.Device {
	return &class.Device{
		Resource: resource,
		Form:     class.Many,
		Units:    min(units, class.MaxAmount/class.One),
		Opaque:   true,
	}
}

// deviceInventory is a node's devices before its arriving pods, departing pods and holds are counted.
type deviceInventory struct {
	unreserved class.Inventory
	catalog    *class.Catalog
}

// mergeDevices merges a node's devices from its ResourceSlices and its report.
func mergeDevices(fromSlices, reported class.Inventory, catalog *class.Catalog, knowsPool func(PoolName) bool) deviceInventory {
	inventory := slices.Grow(slices.Clone(fromSlices), len(reported))
	for _, item := range reported {
		if item.Origin != class.DRA || !knowsPool(PoolName{item.Resource, item.Pool}) {
			inventory = append(inventory, item)
			continue
		}
		i := slices.IndexFunc(inventory, func(other class.Item) bool {
			return other.ID == item.ID && other.Pool == item.Pool && other.Resource == item.Resource
		})
		if i < 0 || inventory[i].Used.Units > 0 {
			continue
		}
		// Only the kubelet shows that the device is in use. It does not say how much of a consumable device is used.
		if inventory[i].Form == class.Consumable {
			inventory[i].Status = class.Unknown
			continue
		}
		inventory[i].Used = item.Used
		inventory[i].Holdings = item.Holdings
	}
	return deviceInventory{unreserved: Classify(inventory, catalog), catalog: catalog}
}

// isDescribedPluginDevice reports whether an item is a device plugin's device of which more than a count is known.
func isDescribedPluginDevice(item *class.Item) bool {
	return item.Origin == class.Plugin && !item.Opaque
}

// describesResource reports whether an inventory describes the devices of a device plugin's resource.
func describesResource(inventory class.Inventory, resource string) bool {
	return slices.ContainsFunc(inventory, func(item class.Item) bool { return item.Resource == resource && isDescribedPluginDevice(&item) })
}

// setDevices sets the node's devices, with its arriving pods, departing pods and holds counted.
// unreported is the result of unreportedDevices.
func (c *podCounter) setDevices(s Sources, unreported amount.Map) {
	inventory := slices.Clip(c.unreserved)
	own, multiNode := c.keptDevices(s)
	c.MultiNodeKept = multiNode
	if len(own)+len(c.arrivals)+len(c.departures)+len(c.VGPUCards) > 0 {
		inventory = slices.Clone(inventory)
		c.markDepartures(inventory)
		for _, system := range vgpu.Systems {
			c.useAssignedCards(inventory, system)
		}
		TakeKept(inventory, own)
		c.markReserved(inventory, own)
	}

	var counted class.Inventory
	for _, total := range c.Setting.Totals {
		hasDevices := total.Allocatable > 0 || c.UnhealthyDevices[total.Resource] > 0
		switch {
		case !hasDevices || !amount.IsExtended(total.Resource):
		case unreported[total.Resource] > 0:
			counted = append(counted, c.unreportedItems(total.Resource, unreported[total.Resource])...)
		case !describesResource(inventory, total.Resource):
			inventory = withoutHiddenDevices(inventory, total.Resource, c.UnhealthyDevices)
			counted = append(counted, c.countedItems(total.Resource)...)
		}
	}
	inventory = append(inventory, Classify(counted, c.catalog)...)
	c.Devices = inventory
	c.markVGPUs(c.Devices)
	c.Levels = c.Devices.Levels()
	c.DeviceSignature = SignatureOf(c.Devices.Signature(c.Kubelet != nil))
}

// withoutHiddenDevices drops a report's count of a resource's unhealthy devices, if the Node object has that count too.
func withoutHiddenDevices(inventory class.Inventory, resource string, unhealthy amount.Map) class.Inventory {
	if unhealthy[resource] == 0 {
		return inventory
	}
	isHidden := func(item class.Item) bool { return item.Resource == resource && item.Origin == class.Plugin }
	return slices.DeleteFunc(slices.Clone(inventory), isHidden)
}

// markDepartures frees the plugin devices of departing pods, or marks those devices as about to be freed.
// It leaves DRA devices alone, since claims outlast their pods.
func (c *podCounter) markDepartures(inventory class.Inventory) {
	for at, when := range c.departures {
		isDeparting := func(name string) bool { return name == c.report.Pods[at].Name }
		hasDeparting := func(h class.Holding) bool { return slices.ContainsFunc(h.Pods, isDeparting) }
		for i := range inventory {
			item := &inventory[i]
			if item.Origin != class.Plugin || !slices.ContainsFunc(item.Holdings, hasDeparting) {
				continue
			}
			switch {
			case when == kubelet.AnyTime:
				item.Leaving = true
			case when != kubelet.OnStart && int64(len(item.Holdings)) <= item.Used.Units:
				*item = inventory[i : i+1].Without(isDeparting)[0]
			}
		}
	}
}

// Classify sets the classes of each item in place, and returns the same inventory.
func Classify(inventory class.Inventory, catalog *class.Catalog) class.Inventory {
	for i := range inventory {
		inventory[i].Membership = catalog.Classify(inventory[i].Device)
	}
	return inventory
}

// markReserved reserves device plugins' devices for the pods that the report does not list yet.
// The devices that a hold chose for a class are reserved before the others.
func (c *podCounter) markReserved(inventory class.Inventory, chosen []KeptDevice) {
	needed := map[string]int64{}
	for _, arrival := range c.arrivals {
		for _, request := range arrival.Pod.Requests() {
			if !arrival.MayNotStay && strings.Contains(request.Resource, "/") {
				needed[request.Resource] += request.Amount
			}
		}
	}
	if len(needed) == 0 {
		return
	}
	for _, onlyChosen := range []bool{true, false} {
		for i := range inventory {
			item := &inventory[i]
			if !isDescribedPluginDevice(item) || item.Status != class.Ready {
				continue
			}
			isItem := func(d KeptDevice) bool { return d.Resource == item.Resource && d.ID == item.ID }
			if onlyChosen && !slices.ContainsFunc(chosen, isItem) {
				continue
			}
			free := item.Units - item.Used.Units - item.Reserved
			units := max(0, min(needed[item.Resource], free))
			item.Reserved += units
			needed[item.Resource] -= units
		}
	}
}
