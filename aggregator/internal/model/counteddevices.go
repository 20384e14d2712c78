package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/vgpu"
)

// This file has the devices that are known only from a Node object: from its capacity, its labels and its annotations.

const (
	// GPU Feature Discovery adds these to a resource's name in the labels that say how many devices the node has,
	// and how many times each is offered.
	countSuffix    = ".count"
	replicasSuffix = ".replicas"
	// gkeReplicasLabel says how many times GKE offers each GPU.
	gkeReplicasLabel = "cloud.google.com/gke-max-shared-clients-per-gpu"
	// migStrategyLabel has the value "mixed" where MIG instances are offered under resources of their own, whose names
	// start with migPrefix.
	migStrategyLabel = "nvidia.com/mig.strategy"
	migPrefix        = "nvidia.com/mig-"
)

// countedItems returns the items of an extended resource that no exporter describes.
func (f *Facts) countedItems(resource string) class.Inventory {
	total, _ := f.Setting.Totals.Find(resource)
	unhealthy := f.UnhealthyDevices[resource]
	cards, known := f.CardsOf(resource)
	areSlots := !known || resource == vgpu.Volcano.Cards
	slots := f.slotsPerDevice(resource, total.Allocatable+unhealthy, areSlots)

	var items class.Inventory
	switch {
	case len(cards) > 0:
		items = f.cardItems(cards, total.Allocatable)
	case slots > 1:
		items = sharedItems(resource, total.Allocatable, slots)
		spreadSlots(items, f.Pods)
		items = append(items, markUnhealthy(sharedItems(resource, unhealthy, slots))...)
	case areSlots && total.Allocatable > 0:
		// Nothing tells how many GPUs the slots belong to, except that there is at least one.
		items = class.Inventory{sharedItem(resource, "", min(total.Allocatable, class.MaxAmount/class.One))}
		spreadSlots(items, f.Pods)
		items[0].Status = class.Unknown
	default:
		items = f.plainItems(resource, total.Allocatable, unhealthy)
	}
	for i := range items {
		if total.Most != total.Least && items[i].Status == class.Ready {
			items[i].Status = class.Unknown
		}
	}
	return items
}

// plainItems returns one item for a resource's healthy devices and one for its unhealthy devices, if it has any of each.
func (f *Facts) plainItems(resource string, healthy, unhealthy int64) class.Inventory {
	var items class.Inventory
	if healthy > 0 {
		item := class.Item{Device: OpaqueDevice(resource, healthy)}
		for _, pod := range f.Pods {
			if units := min(pod.Requested(resource), item.Units-item.Used.Units); units > 0 {
				addPodsHolding(&item, pod, units)
			}
		}
		items = append(items, item)
	}
	if unhealthy > 0 {
		items = append(items, class.Item{Device: OpaqueDevice(resource, unhealthy), Status: class.Unhealthy})
	}
	return items
}

func addPodsHolding(item *class.Item, pod *Pod, units int64) {
	addHolding(item, class.Holding{Namespace: pod.Namespace(), Pods: []string{pod.Name}, Use: class.Use{Units: units}, Held: pod.Held})
}

// slotsPerDevice returns how many times the node's labels say that each device of a resource is offered, or else 1.
// capacity is the number of all its slots. areSlots is set when the resource is known to be shared, whatever the labels say.
func (f *Facts) slotsPerDevice(resource string, capacity int64, areSlots bool) int64 {
	name := strings.TrimSuffix(resource, sharedSuffix)
	slots := f.numberInLabel(name + replicasSuffix)
	if resource == SharedGPUResource && slots <= 1 {
		slots = f.numberInLabel(gkeReplicasLabel)
	}
	// With both names, only the devices under the name that ends in sharedSuffix are shared.
	hasBothNames := f.Allocatable[name] > 0 && f.Allocatable[name+sharedSuffix] > 0
	isShared := areSlots || slots > 1
	if !isShared || capacity == 0 || hasBothNames && resource == name {
		return 1
	}

	// The replicas label follows the plugin's configuration with a delay, but the number of devices does not change with it.
	devices := f.labelledDeviceCount(name)
	if devices > 0 && capacity%devices == 0 && !hasBothNames {
		slots = capacity / devices
	}
	if slots <= 1 || capacity/slots > vgpu.MaxCards {
		return 1
	}
	return slots
}

// numberInLabel returns 0 for a label that is missing or is not a number.
func (f *Facts) numberInLabel(key string) int64 {
	number, _ := strconv.ParseInt(f.Labels[key], 10, 32)
	return number
}

// labelledDeviceCount returns how many devices of a resource the node has by its labels, or 0 if the labels do not tell.
func (f *Facts) labelledDeviceCount(resource string) int64 {
	if resource == vgpu.Volcano.Cards {
		resource = SharedGPUResource
	}
	if resource == SharedGPUResource && f.hasMixedMIG() {
		return 0 // The label also counts the GPUs that are split by MIG, and those are not offered under this resource.
	}
	return f.numberInLabel(resource + countSuffix)
}

func (f *Facts) hasMixedMIG() bool {
	for resource, allocatable := range f.Allocatable {
		if allocatable > 0 && strings.HasPrefix(resource, migPrefix) {
			return true
		}
	}
	return f.Labels[migStrategyLabel] == "mixed"
}

// forgetRenamedDevices drops the unhealthy devices of a resource that NVIDIA's plugin now offers under its other name.
// For some minutes after such a change the kubelet keeps the capacity of the old name, with nothing allocatable.
func (f *Facts) forgetRenamedDevices() {
	for resource := range f.UnhealthyDevices {
		otherName, wasShared := strings.CutSuffix(resource, sharedSuffix)
		if !wasShared {
			otherName = resource + sharedSuffix
		}
		if f.Allocatable[resource] == 0 && f.Allocatable[otherName] > 0 {
			f.UnhealthyDevices = maps.Clone(f.UnhealthyDevices)
			delete(f.UnhealthyDevices, resource)
		}
	}
}

// sharedItems divides a number of slots into devices.
func sharedItems(resource string, total, slotsPerDevice int64) class.Inventory {
	var items class.Inventory
	for left := total; left > 0; left -= slotsPerDevice {
		items = append(items, sharedItem(resource, "", min(left, slotsPerDevice)))
	}
	return items
}

func sharedItem(resource, id string, slots int64) class.Item {
	return class.Item{Device: &class.Device{Resource: resource, ID: id, Form: class.Whole, Units: slots, Opaque: true}}
}

func markUnhealthy(items class.Inventory) class.Inventory {
	for i := range items {
		items[i].Status = class.Unhealthy
	}
	return items
}

// cardItems returns an item for each card. allocatable is the number of slots that the kubelet takes to be healthy.
func (f *Facts) cardItems(cards []VGPUCard, allocatable int64) class.Inventory {
	uses, unassigned := CountCards(cards, f.Pods)
	var healthy, unhealthy class.Inventory
	for _, use := range uses {
		item := sharedItem(use.Resource, use.UUID, use.Slots)
		use.addHoldingsTo(&item)
		if use.Unhealthy || use.Cordoned || allocatable <= 0 {
			unhealthy = append(unhealthy, item)
			continue
		}
		allocatable -= use.Slots
		healthy = append(healthy, item)
	}
	spreadSlots(healthy, unassigned)
	return append(healthy, markUnhealthy(unhealthy)...)
}

// spreadSlots gives pods their slots, without knowing on which of the items those are. It spreads the slots over as many
// devices as it can, so that a device that it leaves free is surely free. It marks the devices that would be free if the
// slots were packed.
func spreadSlots(items class.Inventory, pods []*Pod) {
	var wereUnused []*class.Item
	var roomOnUsed, placed int64
	for i := range items {
		if item := &items[i]; item.Used.Units == 0 {
			wereUnused = append(wereUnused, item)
		} else {
			roomOnUsed += item.Units - item.Used.Units
		}
	}
	for _, pod := range pods {
		if len(items) > 0 {
			placed += spreadPodsSlots(items, pod)
		}
	}
	beyondUsed := placed - roomOnUsed
	for _, item := range wereUnused {
		item.MayBeUnused = item.Used.Units > 0 && beyondUsed <= 0
		beyondUsed -= item.Units
	}
}

// spreadPodsSlots puts each of a pod's slots on the least used item that has room, and returns how many it placed.
func spreadPodsSlots(items class.Inventory, pod *Pod) (placed int64) {
	for range min(pod.Requested(items[0].Resource), MaxDevices) {
		var leastUsed *class.Item
		for i := range items {
			item := &items[i]
			if item.HasFreeUnits() && (leastUsed == nil || item.Used.Units < leastUsed.Used.Units) {
				leastUsed = item
			}
		}
		if leastUsed == nil {
			break
		}
		addPodsHolding(leastUsed, pod, 1)
		placed++
	}
	return placed
}

// unreportedDevices returns, by resource, how many unhealthy slots the Node counts that the node's exporter does not know of.
// A kubelet describes only healthy devices, so an exporter misses those that failed before it started.
func (f *Facts) unreportedDevices() amount.Map {
	var unreported amount.Map
	for resource, unhealthy := range f.UnhealthyDevices {
		if !describesResource(f.unreserved, resource) {
			continue
		}
		missing := f.Allocatable[resource] + unhealthy
		for i := range f.unreserved {
			if item := &f.unreserved[i]; item.Resource == resource {
				missing -= item.Units
			}
		}
		if missing > 0 {
			unreported = mergeMaps(unreported, amount.Map{resource: min(missing, unhealthy)})
		}
	}
	return unreported
}

// unreportedItems returns the items of some unhealthy slots of a resource that an exporter describes.
func (f *Facts) unreportedItems(resource string, slots int64) class.Inventory {
	i := slices.IndexFunc(f.unreserved, func(item class.Item) bool { return item.Resource == resource && isDescribedPluginDevice(&item) })
	if slotsPerDevice := f.unreserved[i].Units; slotsPerDevice > 1 && slots/slotsPerDevice <= vgpu.MaxCards {
		return markUnhealthy(sharedItems(resource, slots, slotsPerDevice))
	}
	return f.plainItems(resource, 0, slots)
}
