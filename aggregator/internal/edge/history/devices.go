package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DevicesNamed returns the devices of a stored inventory that have a name. A device's partitions have its PCI address too.
func DevicesNamed(inventory *history.Interval, name history.DeviceName) ([]history.DeviceRef, error) {
	snapshot := &headroomv1.NodeSnapshot{}
	if err := proto.Unmarshal(inventory.Body, snapshot); err != nil {
		return nil, err
	}
	var found []history.DeviceRef
	for _, device := range snapshot.GetDevices() {
		if name.IsAmong(device.GetId(), device.GetUuid(), device.GetPciAddress(), device.GetParent()) {
			found = append(found, history.DeviceRef{Node: inventory.Node, ID: device.GetId()})
			continue
		}
		at := slices.IndexFunc(device.GetSlots(), func(slot *headroomv1.DeviceSlot) bool { return name.IsAmong(slot.GetId()) })
		if at >= 0 {
			found = append(found, history.DeviceRef{Node: inventory.Node, ID: device.GetSlots()[at].GetId()})
		}
	}
	return found, nil
}
