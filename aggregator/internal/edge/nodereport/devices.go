package nodereport

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// devices returns the node's devices and declared resources in a state, and the state of each slot.
func (n *parsedNode) devices(state *nodeparts.StateReader) (class.Inventory, []kubelet.SlotState) {
	inventory := n.inventory
	count := state.DeviceCount(len(inventory.devices))
	items := make(class.Inventory, 0, count+len(inventory.unlisted))
	slots := make([]kubelet.SlotState, len(inventory.slotIDs))
	// itemIndexes has the position among the items of each of the inventory's devices that has been read.
	itemIndexes := make([]int32, 0, 32)
	for range count {
		inUse, deviceState := state.Device(len(itemIndexes) < len(inventory.devices))
		if inUse != nil {
			// A kubelet lists only the DRA devices in use.
			items = append(items, class.Item{Device: deviceOf(inUse), Status: statusOf(inUse.GetState()), Used: class.Use{Units: 1}})
			continue
		}
		listed := &inventory.devices[len(itemIndexes)]
		itemIndexes = append(itemIndexes, int32(len(items)))
		if listed.isOffered {
			items = append(items, inventory.readItem(listed, deviceState, state, slots))
		}
	}
	if len(itemIndexes) == len(inventory.devices) {
		for _, pod := range n.pods {
			pod.addHoldings(items, itemIndexes)
		}
	}
	return append(items, inventory.unlisted...), slots
}

// readItem reads the states of a device's slots into slots, and returns the device's item.
func (inventory *parsedInventory) readItem(
	d *listedDevice, deviceState headroomv1.DeviceState, state *nodeparts.StateReader, slots []kubelet.SlotState,
) class.Item {
	item := class.Item{Device: d.Device, Status: statusOf(deviceState)}
	for slot := d.firstSlot; slot < d.endSlot; slot++ {
		given := state.Slot()
		slots[slot] = slotState(given)
		switch {
		case given != headroomv1.DeviceState_DEVICE_STATE_FREE && given != headroomv1.DeviceState_DEVICE_STATE_UNKNOWN:
			item.Used.Units++
		case item.Slots == nil:
			item.Slots = slices.Clip(inventory.slotIDs[slot : slot+1])
		default:
			item.Slots = append(item.Slots, inventory.slotIDs[slot])
		}
	}
	return item
}

// addHoldings records a pod as a user of each device that its containers have.
func (p *parsedPod) addHoldings(items class.Inventory, itemIndexes []int32) {
	if p.own == nil || p.Kind != nodeparts.Pod {
		return
	}
	add := func(item *class.Item) {
		if item.Holdings == nil {
			item.Holdings = p.own.holding[:]
		} else {
			item.Holdings = append(item.Holdings, p.own.holding[0])
		}
	}
	for _, device := range p.own.devices {
		add(&items[itemIndexes[device]])
	}
	for _, name := range p.own.draDevices {
		at := slices.IndexFunc(items, func(item class.Item) bool { return nameOf(item.Device) == name })
		if at >= 0 {
			add(&items[at])
		}
	}
}

// deviceName identifies a device, or one slot of a device, on a node.
type deviceName struct{ resource, pool, id string }

func nameOf(d *class.Device) deviceName { return deviceName{d.Resource, d.Pool, d.ID} }

// parsedAttributes is a device's attributes and the size of memory that they give.
type parsedAttributes struct {
	attributes  map[string]string
	memoryBytes int64
}

var attributeTable = newInternTable(func(attributes map[string]string) (parsedAttributes, error) {
	return parsedAttributes{attributes: attributes, memoryBytes: class.Bytes(attributes["memory"])}, nil
})

// shareStrings makes the equal strings of a device one string, and the same for the strings that many nodes have.
func shareStrings(d *headroomv1.Device) {
	d.Resource = intern(d.GetResource())
	d.PciAddress = intern(d.GetPciAddress())
	if d.GetUuid() == d.GetId() {
		d.Uuid = d.GetId()
	}
	for _, slot := range d.GetSlots() {
		if slot.GetId() == d.GetId() {
			slot.Id = d.GetId()
		}
	}
}

func deviceOf(d *headroomv1.Device) *class.Device {
	parsed, _ := attributeTable.get(d.GetAttributes()) // Parsing attributes cannot fail.
	d.Attributes = parsed.attributes
	device := &class.Device{
		Resource:    d.GetResource(),
		Pool:        d.GetPool(),
		ID:          d.GetId(),
		Units:       int64(max(1, len(d.GetSlots()))),
		Attributes:  parsed.attributes,
		NUMA:        d.GetNumaNodes(),
		Root:        parsed.attributes["pcieRoot"],
		UUID:        d.GetUuid(),
		Address:     d.GetPciAddress(),
		Family:      cmp.Or(d.GetParent(), d.GetPciAddress()),
		MemoryBytes: parsed.memoryBytes,
	}
	if device.Family == "" {
		device.Family = device.Resource + " " + device.ID
	}
	switch {
	case d.GetPool() != "":
		device.Origin = class.DRA
		device.Opaque = true
	case len(d.GetSlots()) == 0:
		device.Origin = class.Declared
	case len(device.NUMA) == 0:
		device.NUMA = d.GetSlots()[0].GetNumaNodes()
	}
	return device
}

func statusOf(state headroomv1.DeviceState) class.Status {
	switch state {
	case headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
		return class.Unhealthy
	case headroomv1.DeviceState_DEVICE_STATE_UNSPECIFIED,
		headroomv1.DeviceState_DEVICE_STATE_FREE,
		headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE,
		headroomv1.DeviceState_DEVICE_STATE_SHARED:
		return class.Ready
	}
	return class.Unknown // A later release may have more states.
}
