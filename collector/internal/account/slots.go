package account

import (
	"maps"

	"github.com/headroom/headroom/collector/internal/checkpoint"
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

// deviceResource is one extended resource of a device plugin.
type deviceResource struct {
	// slots is keyed by device id.
	slots   map[string]*slot
	healthy int
	// known is false when the kubelet does not say which slots are healthy.
	known bool
	// hidden counts the device ids that exist, but that PodResources does not report.
	hidden int
}

// slot is one device id of a device plugin. A shared device has several.
type slot struct {
	nodes         cpuset.Set
	healthy, held bool
	state         headroomv1.DeviceState
	// device is the id of the physical device.
	device string
}

func (n *node) deviceResource(resource string) *deviceResource {
	if n.deviceResources[resource] == nil {
		n.deviceResources[resource] = &deviceResource{slots: map[string]*slot{}}
	}
	return n.deviceResources[resource]
}

func (n *node) slot(device grant.Device) *slot {
	slots := n.deviceResource(device.Resource).slots
	if slots[device.ID] == nil {
		slots[device.ID] = &slot{nodes: device.Nodes}
	}
	return slots[device.ID]
}

// accountSlots decides the state and the owner of every device id. It returns the ids for the next reading to
// remember.
func (n *node) accountSlots(seen map[grant.Slot]cpuset.Set) map[grant.Slot]cpuset.Set {
	n.deviceResources = map[string]*deviceResource{}
	if !n.hasKubelet {
		return nil
	}
	n.findAmountResources()
	if n.Allocatable != nil {
		for _, device := range n.Allocatable.Devices {
			if !n.isAmount[device.Resource] {
				n.slot(device).healthy = true
				n.deviceResource(device.Resource).healthy++
			}
		}
	}
	n.holdSlots()
	registered := map[string]checkpoint.IDList{}
	if n.Devices != nil {
		maps.Copy(registered, n.Devices.Registered)
	}
	maps.DeleteFunc(registered, func(resource string, _ checkpoint.IDList) bool { return n.isAmount[resource] })
	for resource := range registered {
		n.deviceResource(resource)
	}
	n.addFormerSlots(seen, registered)

	inDoubt := n.slotsInDoubt()
	ownersKnown := n.podsKnown && (n.Devices != nil || !n.mayHaveUnlistedContainer(func(*pod) bool { return true }))
	allSourcesAnswered := n.Allocatable != nil && n.List != nil && n.Devices != nil
	remembered := map[grant.Slot]cpuset.Set{}
	for resource, plugin := range n.deviceResources {
		// After a restart the kubelet offers nothing of a resource until its plugin is back.
		plugin.known = plugin.healthy > 0 || (allSourcesAnswered && len(registered[resource]) == 0)
		if !plugin.known {
			for _, id := range registered[resource] {
				n.slot(grant.Device{Slot: grant.Slot{Resource: resource, ID: id}})
			}
		}
		for id, s := range plugin.slots {
			key := grant.Slot{Resource: resource, ID: id}
			switch {
			case plugin.known && !s.healthy:
				s.state = deviceUnhealthy
			case s.held:
				s.state = deviceExclusive
			case plugin.known && ownersKnown && !inDoubt[key]:
				s.state = deviceFree
			default:
				s.state = deviceUnknown
			}
			_, seenBefore := seen[key]
			if seenBefore || s.healthy || s.held {
				remembered[key] = s.nodes
			}
		}
	}
	n.countHidden(registered)
	return remembered
}

// addFormerSlots adds the ids that the kubelet offered earlier and no longer reports, which means that they are
// unhealthy. It skips the ids that are gone for good.
func (n *node) addFormerSlots(seen map[grant.Slot]cpuset.Set, registered map[string]checkpoint.IDList) {
	gone := map[string]bool{}
	for resource, plugin := range n.deviceResources {
		// New ids mean a plugin that was set up anew, as when a GPU is partitioned.
		for id, s := range plugin.slots {
			if _, before := seen[grant.Slot{Resource: resource, ID: id}]; s.healthy && !before {
				gone[resource] = true
			}
		}
		capacity, known := n.capacity(resource)
		if known && plugin.healthy > 0 && capacity == plugin.healthy {
			gone[resource] = true
		}
	}
	for key, nodes := range seen {
		_, stillRegistered := registered[key.Resource]
		withdrawn := n.Devices != nil && n.Allocatable != nil && !stillRegistered
		if !withdrawn && !gone[key.Resource] && !n.isAmount[key.Resource] {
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
	for _, e := range n.evidenceByUID {
		if e.liveness != maybeAlive {
			continue
		}
		for _, entry := range e.entries {
			for _, device := range entry.Devices {
				inDoubt[device.Slot] = true
			}
		}
	}
	return inDoubt
}

// countHidden counts the device ids that show only in the checkpoint or in the Node's capacity.
func (n *node) countHidden(registered map[string]checkpoint.IDList) {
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
		if plugin := n.deviceResources[key.Resource]; plugin != nil && plugin.slots[key.ID] == nil {
			plugin.hidden++
		}
	}
	for resource, plugin := range n.deviceResources {
		if capacity, known := n.capacity(resource); known {
			plugin.hidden = max(0, capacity-len(plugin.slots))
		}
	}
}
