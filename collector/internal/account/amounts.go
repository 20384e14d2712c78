package account

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/objects"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file has the resources of which a device plugin offers an id for each unit of a card. Their ids are never slots.

// findAmountResources notes each resource of which any source has folded ids.
func (n *node) findAmountResources() {
	n.isAmount = map[string]bool{}
	note := func(devices []grant.Device) {
		for _, device := range devices {
			if grant.IsFolded(device.ID) {
				n.isAmount[device.Resource] = true
			}
		}
	}
	if n.Allocatable != nil {
		note(n.Allocatable.Devices)
	}
	for _, c := range n.containers() {
		note(c.granted.Devices)
	}
	if n.Devices == nil {
		return
	}
	for resource, ids := range n.Devices.Registered {
		if slices.ContainsFunc(ids, grant.IsFolded) {
			n.isAmount[resource] = true
		}
	}
}

// describeAmounts returns how much each card offers, in order of resource and card.
func (n *node) describeAmounts() []*headroomv1.DeviceAmount {
	if n.Allocatable == nil {
		return nil
	}
	var amounts []*headroomv1.DeviceAmount
	for _, device := range n.Allocatable.Devices {
		if !n.isAmount[device.Resource] {
			continue
		}
		card, units := grant.AmountOf(device.ID)
		last := len(amounts) - 1
		if last >= 0 && amounts[last].Resource == device.Resource && amounts[last].Device == card {
			amounts[last].Amount += units
			continue
		}
		amounts = append(amounts, &headroomv1.DeviceAmount{Resource: device.Resource, Device: card, Amount: units, NumaNodes: int32s(device.Nodes)})
	}
	return amounts
}

// amountsOf returns how many units a container has of each such resource. The kubelet picks the units from any of the
// cards, so their ids do not tell which card the container uses.
func (n *node) amountsOf(c *container) objects.Resources {
	amounts := objects.Resources{}
	for _, device := range c.granted.Devices {
		if n.isAmount[device.Resource] {
			_, units := grant.AmountOf(device.ID)
			amounts.Add(objects.Resources{device.Resource: *resource.NewQuantity(units, resource.DecimalSI)})
		}
	}
	return amounts
}
