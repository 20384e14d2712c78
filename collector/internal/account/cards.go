package account

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/internal/vgpu"
)

// holdSlots gives each container its slots. Under HAMi and Volcano, a container gets slots of the cards that it really
// has, in place of those that the kubelet picked.
func (n *node) holdSlots() {
	type misplaced struct {
		owner  *container
		picked grant.Device
		card   string
	}
	var moves []misplaced
	taken := map[grant.Slot]bool{}
	for _, c := range n.byPrecedence() {
		cards := n.cardsOf(c)
		for _, device := range c.granted.Devices {
			if taken[device.Slot] || n.isAmount[device.Resource] {
				continue
			}
			taken[device.Slot] = true
			if len(cards) > 0 && vgpu.CardOfSlot(device.ID) != "" {
				n.slot(device)
				moves = append(moves, misplaced{owner: c, picked: device, card: cards[0]})
				cards = cards[1:]
				continue
			}
			n.hold(c, device)
		}
	}
	for _, move := range moves {
		n.hold(move.owner, n.unheldSlotOn(move.card, move.picked.Resource))
	}
}

func (n *node) hold(c *container, device grant.Device) {
	n.slot(device).held = true
	c.slots = append(c.slots, device)
}

// cardsOf returns the UUIDs of the cards that the plugin of HAMi or Volcano gave a container, or nil.
func (n *node) cardsOf(c *container) []string {
	if n.Devices == nil || c.pod == nil {
		return nil
	}
	return n.Devices.Cards[checkpoint.Owner{UID: c.pod.evidence.uid, Container: c.name}]
}

// unheldSlotOn returns the first slot of a card that no container holds. If the card has none, it returns one of another card.
// Some slot is always left, since each container gives up as many as it takes.
func (n *node) unheldSlotOn(card, resource string) grant.Device {
	slots := n.deviceResources[resource].slots
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(slots)), func(id string) bool { return slots[id].held })
	id := ids[max(0, slices.IndexFunc(ids, func(id string) bool { return vgpu.CardOfSlot(id) == card }))]
	return grant.Device{Slot: grant.Slot{Resource: resource, ID: id}, Nodes: slots[id].nodes}
}
