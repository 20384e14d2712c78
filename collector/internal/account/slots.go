package account

import (
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	deviceFree      = headroomv1.DeviceState_DEVICE_STATE_FREE
	deviceExclusive = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	deviceShared    = headroomv1.DeviceState_DEVICE_STATE_SHARED
	deviceUnhealthy = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	deviceUnknown   = headroomv1.DeviceState_DEVICE_STATE_UNKNOWN
)

// offer is one resource of a device plugin.
type offer struct {
	slots   map[string]*slot // By id.
	healthy int
	// known is false when the kubelet does not say which slots are healthy.
	known  bool
	hidden int
}

type slot struct {
	nodes         cpuset.Set
	healthy, held bool
	state         headroomv1.DeviceState
	// device is the id of the physical device.
	device string
}

func (n *node) offer(resource string) *offer {
	if n.offers[resource] == nil {
		n.offers[resource] = &offer{slots: map[string]*slot{}}
	}
	return n.offers[resource]
}

func (n *node) slot(device grant.Device) *slot {
	slots := n.offer(device.Resource).slots
	if slots[device.ID] == nil {
		slots[device.ID] = &slot{nodes: device.Nodes}
	}
	return slots[device.ID]
}

// accountSlots settles the state and the owner of every device plugin's ids,
// and returns those to remember.
func (n *node) accountSlots(seen map[grant.Slot]cpuset.Set) map[grant.Slot]cpuset.Set {
	n.offers = map[string]*offer{}
	if !n.hasKubelet {
		return nil
	}
	if n.Allocatable != nil {
		for _, device := range n.Allocatable.Devices {
			n.slot(device).healthy = true
			n.offer(device.Resource).healthy++
		}
	}
	for _, c := range n.byPrecedence() {
		for _, device := range c.granted.Devices {
			if s := n.slot(device); !s.held {
				s.held = true
				c.slots = append(c.slots, device)
			}
		}
	}
	var registered map[string][]string
	if n.Devices != nil {
		registered = n.Devices.Registered
	}
	for resource := range registered {
		n.offer(resource)
	}
	n.recall(seen, registered)

	inDoubt := n.slotsInDoubt()
	ownersKnown := n.complete && (n.Devices != nil || !n.mayHide(func(*pod) bool { return true }))
	remembered := map[grant.Slot]cpuset.Set{}
	for resource, o := range n.offers {
		// After a restart the kubelet offers nothing of a resource until its plugin is back.
		o.known = o.healthy > 0 || n.Allocatable != nil && n.List != nil && n.Devices != nil && len(registered[resource]) == 0
		if !o.known {
			for _, id := range registered[resource] {
				n.slot(grant.Device{Slot: grant.Slot{Resource: resource, ID: id}})
			}
		}
		for id, s := range o.slots {
			key := grant.Slot{Resource: resource, ID: id}
			switch {
			case o.known && !s.healthy:
				s.state = deviceUnhealthy
			case s.held:
				s.state = deviceExclusive
			case o.known && ownersKnown && !inDoubt[key]:
				s.state = deviceFree
			default:
				s.state = deviceUnknown
			}
			if _, before := seen[key]; before || s.healthy || s.held {
				remembered[key] = s.nodes
			}
		}
	}
	n.countHidden(registered)
	return remembered
}

// recall adds the slots that were offered once and are no longer described,
// unless they are gone rather than unhealthy.
func (n *node) recall(seen map[grant.Slot]cpuset.Set, registered map[string][]string) {
	gone := map[string]bool{}
	for resource, o := range n.offers {
		// New ids mean a plugin that was set up anew, as when a GPU is partitioned.
		for id, s := range o.slots {
			if _, before := seen[grant.Slot{Resource: resource, ID: id}]; s.healthy && !before {
				gone[resource] = true
			}
		}
		if capacity, known := n.capacity(resource); known && o.healthy > 0 && capacity == o.healthy {
			gone[resource] = true
		}
	}
	for key, nodes := range seen {
		_, stillRegistered := registered[key.Resource]
		if withdrawn := n.Devices != nil && n.Allocatable != nil && !stillRegistered; !withdrawn && !gone[key.Resource] {
			n.slot(grant.Device{Slot: key, Nodes: nodes})
		}
	}
}

func (n *node) capacity(resource string) (count int, known bool) {
	if n.Node == nil {
		return 0, false
	}
	amount, known := n.Node.Status.Capacity[resource]
	return int(min(amount.Value(), 1<<30)), known
}

func (n *node) slotsInDoubt() map[grant.Slot]bool {
	inDoubt := map[grant.Slot]bool{}
	for _, t := range n.traces {
		if t.fate != doubtful {
			continue
		}
		for _, entry := range t.entries {
			for _, device := range entry.Devices {
				inDoubt[device.Slot] = true
			}
		}
	}
	return inDoubt
}

// countHidden counts the devices that only the checkpoint or the Node's capacity tells of.
func (n *node) countHidden(registered map[string][]string) {
	mentioned := map[grant.Slot]bool{}
	for resource, ids := range registered {
		for _, id := range ids {
			mentioned[grant.Slot{Resource: resource, ID: id}] = true
		}
	}
	if n.Devices != nil {
		for _, devices := range n.Devices.Entries {
			for _, device := range devices {
				mentioned[device.Slot] = true
			}
		}
	}
	for key := range mentioned {
		if o := n.offers[key.Resource]; o != nil && o.slots[key.ID] == nil {
			o.hidden++
		}
	}
	for resource, o := range n.offers {
		if capacity, known := n.capacity(resource); known {
			o.hidden = max(0, capacity-len(o.slots))
		}
	}
}
