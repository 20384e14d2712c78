package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxDrawnSlots is the most slots of one device that are drawn. More are only counted.
const maxDrawnSlots = 64

type device struct {
	Name, Resource, Detail, State string
	Owners                        []mark
	// Sharing is nil unless several containers can have the device at once.
	Sharing *sharing
}

// sharing is the slots of a shared device, and who has them.
type sharing struct {
	Summary string
	Slots   []mark
	// Users names each owner, with how many slots that owner has where that is known.
	Users []string
}

func (m *machine) deviceOf(node *headroomv1.Node, d *headroomv1.Device) device {
	attributes := d.GetAttributes()
	// The PCI address is left out when it is the same as the ID.
	address := strings.TrimPrefix(d.GetPciAddress(), d.GetId())
	details := strings.Fields(attributes["model"] + " " + attributes["memory"] + " " + address)
	shown := device{Name: d.GetId(), Resource: d.GetResource(), State: word(d.GetState(), 2), Detail: strings.Join(details, " ")}
	for _, use := range node.GetVgpuCards() {
		if use.GetCard().GetUuid() == cmp.Or(d.GetUuid(), d.GetId()) {
			// HAMi or Volcano chooses the GPU, so the slots that the kubelet has granted do not say who uses it.
			shown.Sharing = &sharing{Summary: figure.CardUse(use, use.GetUsedSlots(), use.GetCard().GetSlots()) + " slots used", Users: use.GetPods()}
			return shown
		}
	}
	if len(d.GetSlots()) > 1 {
		shown.Sharing = m.sharingOf(d)
		return shown
	}
	for _, o := range m.drawn() {
		if len(o.slotsOf(d)) > 0 {
			shown.Owners = append(shown.Owners, o.Mark)
		}
	}
	return shown
}

// slotsOf returns the ids under which the owner has a device.
func (o *owner) slotsOf(d *headroomv1.Device) []string {
	var ids []string
	for _, a := range o.devices {
		isSameDevice := a.GetResource() == d.GetResource() && a.GetPool() == d.GetPool() && cmp.Or(a.GetDevice(), a.GetId()) == d.GetId()
		if isSameDevice && !slices.Contains(ids, a.GetId()) {
			ids = append(ids, a.GetId())
		}
	}
	return ids
}

// unownedSlots has the mark of a slot without a known owner, by the slot's state.
var unownedSlots = map[headroomv1.DeviceState]mark{
	headroomv1.DeviceState_DEVICE_STATE_FREE:      {"shared", "", "free"},
	headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE: {"allocated", "", "used, with no owner known"},
	headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY: {"loss5", "×", "unhealthy"},
}

func (m *machine) sharingOf(d *headroomv1.Device) *sharing {
	s := &sharing{}
	ownerOf := map[string]mark{}
	for _, o := range m.drawn() {
		ids := o.slotsOf(d)
		for _, id := range ids {
			ownerOf[id] = cmp.Or(ownerOf[id], o.Mark)
		}
		if len(ids) > 0 {
			s.Users = append(s.Users, o.Mark.Title+": "+count(len(ids), "slot"))
		}
	}
	free := 0
	for _, slot := range d.GetSlots() {
		shown, hasOwner := ownerOf[slot.GetId()]
		if !hasOwner {
			shown = cmp.Or(unownedSlots[slot.GetState()], mark{"unknown", "?", "unknown"})
		}
		if !hasOwner && slot.GetState() == headroomv1.DeviceState_DEVICE_STATE_FREE {
			free++
		}
		s.Slots = append(s.Slots, shown)
	}
	s.Summary = fmt.Sprintf("%d of %d slots free", free, len(s.Slots))
	if d.GetState() == headroomv1.DeviceState_DEVICE_STATE_UNKNOWN {
		s.Summary = fmt.Sprintf("%d slots, whose use is unknown", len(s.Slots))
	}
	if len(s.Slots) > maxDrawnSlots {
		s.Slots = nil
	}
	return s
}
