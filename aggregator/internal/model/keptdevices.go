package model

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// KeptDevice is a device of a hold or of a grant that still counts.
type KeptDevice struct {
	HeldDevice
	// place is zero for a grant's device.
	place     Place
	namespace string
	// taker is the name of the pod that the device is for, once that pod is known.
	taker string
}

// keptDevices returns the devices that a node's held places and grants keep: the node's own, and the multi-node ones.
func (f *Facts) keptDevices(s Sources) (own, multiNode []KeptDevice) {
	add := func(kept KeptDevice) {
		moved := kept.mayHaveMoved(f.unreserved)
		if kept.Scope == "" || moved {
			own = append(own, kept)
		}
		if kept.Scope != "" || moved {
			multiNode = append(multiNode, kept)
		}
	}
	for _, g := range s.Grants {
		namespace, _, _ := strings.Cut(g.Pod.Name, "/")
		for _, d := range g.Devices {
			add(KeptDevice{HeldDevice: d, namespace: namespace, taker: g.Pod.Name})
		}
	}
	for i, place := range s.Places {
		if place.DoneBy != "" {
			continue
		}
		grant := s.Grant(place.Key())
		for _, d := range place.Member().Devices {
			if grant != nil && slices.ContainsFunc(grant.Devices, d.isSameDevice) {
				continue
			}
			kept := KeptDevice{HeldDevice: d, place: place, namespace: place.Member().Namespace}
			if f.Takers[i] != nil {
				kept.taker = f.Takers[i].Name
			}
			add(kept)
		}
	}
	return own, multiNode
}

func (d HeldDevice) isSameDevice(other HeldDevice) bool {
	return d.Resource == other.Resource && d.Pool == other.Pool && d.ID == other.ID
}

// TakeKept marks the devices of holds and grants as used in an inventory, which it changes.
// If another pod has taken a held device, an equivalent device is kept instead.
func TakeKept(inventory class.Inventory, devices []KeptDevice) {
	if len(devices) == 0 {
		return
	}
	indexOf := make(map[deviceName]int, len(inventory))
	hasClaim := map[string]bool{}
	for i, item := range inventory {
		indexOf[deviceName{item.Resource, item.Pool, item.ID}] = i
		if item.Origin != class.DRA {
			continue
		}
		for _, holding := range item.Holdings {
			for _, pod := range holding.Pods {
				hasClaim[pod] = true
			}
		}
	}
	var declared []KeptDevice
	for _, d := range devices {
		at, known := indexOf[deviceName{d.Resource, d.Pool, d.ID}]
		if !known || inventory[at].Origin == class.Declared {
			declared = append(declared, d)
			continue
		}
		if inventory[at].Origin == class.DRA && !hasClaim[d.taker] {
			takeDRADevice(inventory, &inventory[at], d)
		}
	}
	takeDeclared(inventory, declared)
}

// takeDRADevice marks a kept device as used in its item, or in an equivalent item if its own is taken.
func takeDRADevice(inventory class.Inventory, item *class.Item, d KeptDevice) {
	if len(d.Capacity) != len(item.Capacities) {
		// The driver has changed the device's capacities, so the whole device is kept.
		d.Use = class.Use{Units: 1}
		for _, capacity := range item.Capacities {
			d.Capacity = append(d.Capacity, capacity.Total)
		}
	}
	if !item.Fits(item.Used, d.Use) {
		at := slices.IndexFunc(inventory, func(other class.Item) bool {
			equivalent := other.Resource == item.Resource && other.Membership == item.Membership && other.Rules == item.Rules
			return equivalent && other.Status == class.Ready && other.Fits(other.Used, d.Use)
		})
		if at >= 0 {
			item = &inventory[at]
		}
	}
	item.TakeNumbers(d.Use, d.Numbers)
	item.Holdings = append(slices.Clip(item.Holdings), class.Holding{Namespace: d.namespace, Use: d.Use, Held: true})
}

// KeptFor reports whether the device is kept for a place that passes a test. A grant's device is kept for no place.
func (k KeptDevice) KeptFor(test func(Place) bool) bool {
	return k.place.Plan != nil && test(k.place)
}

// MultiNodeKeptWithoutNode returns the multi-node devices that holds and grants keep on a node that has left the fleet.
// A hold outlives its node, and may still be renewed or taken up.
func (s Sources) MultiNodeKeptWithoutNode() []KeptDevice {
	facts := &Facts{Takers: make([]*Pod, len(s.Places))}
	_, multiNode := facts.keptDevices(s)
	return multiNode
}
