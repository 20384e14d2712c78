package nodereport

import (
	"cmp"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// deviceName identifies a device, or one slot of a device, on a node.
type deviceName struct{ resource, pool, id string }

// reportedDevices returns the devices and declared resources of a snapshot.
func reportedDevices(s *headroomv1.NodeSnapshot) (class.Inventory, error) {
	inventory := make(class.Inventory, 0, len(s.GetDevices()))
	indexOf := map[deviceName]int{}
	for _, d := range s.GetDevices() {
		// On a Kubernetes node, pods cannot use hardware that no plugin or driver offers. It may belong to a DRA driver.
		offered := len(d.GetSlots()) > 0 || d.GetPool() != ""
		if offered || s.GetKubelet() == nil {
			indexOf[deviceName{d.GetResource(), d.GetPool(), d.GetId()}] = len(inventory)
			inventory = append(inventory, reportedItem(d))
		}
	}
	for _, pod := range s.GetPods() {
		addPodHoldings(inventory, indexOf, pod)
	}
	for resource, count := range s.GetKubelet().GetHiddenDevices() {
		if count > 0 {
			inventory = append(inventory, class.Item{Device: model.OpaqueDevice(resource, int64(count)), Status: class.Unhealthy})
		}
	}
	declared, err := DeclaredDevices(s.GetDeclaredResources())
	return append(inventory, declared...), err
}

// addPodHoldings records a pod as a user of each device that its containers have.
func addPodHoldings(inventory class.Inventory, indexOf map[deviceName]int, pod *headroomv1.Pod) {
	// Several containers can list one slot, since an init container passes its devices on and containers share claims.
	counted := map[deviceName]bool{}
	for _, c := range pod.GetContainers() {
		for _, assigned := range c.GetDevices() {
			slot := deviceName{assigned.GetResource(), assigned.GetPool(), assigned.GetId()}
			device := deviceName{slot.resource, slot.pool, cmp.Or(assigned.GetDevice(), slot.id)}
			i, known := indexOf[device]
			if !known || counted[slot] {
				continue
			}
			counted[slot] = true
			inventory[i].Holdings = append(inventory[i].Holdings, class.Holding{
				Namespace: pod.GetNamespace(),
				Pods:      []string{podName(pod)},
				Use:       class.Use{Units: 1},
			})
		}
	}
}

// parsedAttributes is a device's attributes and the size of memory that they give.
type parsedAttributes struct {
	attributes  map[string]string
	memoryBytes int64
}

var attributeTable = newInternTable(func(attributes map[string]string) (parsedAttributes, error) {
	return parsedAttributes{attributes: attributes, memoryBytes: class.Bytes(attributes["memory"])}, nil
})

func reportedItem(d *headroomv1.Device) class.Item {
	parsed, _ := attributeTable.get(d.GetAttributes()) // Parsing attributes cannot fail.
	item := class.Item{Device: &class.Device{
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
	}}
	if item.Family == "" {
		item.Family = item.Resource + " " + item.ID
	}
	switch d.GetState() {
	case headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
		item.Status = class.Unhealthy
	case 0, // The exporter has set no state.
		headroomv1.DeviceState_DEVICE_STATE_FREE,
		headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE,
		headroomv1.DeviceState_DEVICE_STATE_SHARED:
	default: // A later release may have more states.
		item.Status = class.Unknown
	}
	switch {
	case d.GetPool() != "": // A kubelet lists only the DRA devices in use.
		item.Origin = class.DRA
		item.Opaque = true
		item.Used.Units = 1
	case len(d.GetSlots()) == 0:
		item.Origin = class.Declared
	case len(item.NUMA) == 0:
		item.NUMA = d.GetSlots()[0].GetNumaNodes()
	}
	for _, slot := range d.GetSlots() {
		state := slot.GetState()
		if state == headroomv1.DeviceState_DEVICE_STATE_FREE || state == headroomv1.DeviceState_DEVICE_STATE_UNKNOWN {
			item.Slots = append(item.Slots, slot.GetId())
		} else {
			item.Used.Units++
		}
	}
	return item
}
