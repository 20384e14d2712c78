package nodereport

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/vgpu"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file converts the part of a Node object that both a snapshot and a NodeState have.

// setScheduling copies a message's fields to an object. scheduling may be nil.
func setScheduling(object *model.Object, scheduling *headroomv1.Scheduling) {
	object.Cordoned = scheduling.GetCordoned()
	object.NotReady = scheduling.GetNotReady()
	for _, t := range scheduling.GetTaints() {
		object.Taints = append(object.Taints, corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())})
	}
	object.DeclaredFeatures = scheduling.GetDeclaredFeatures()
	for resource, count := range scheduling.GetUnhealthyDevices() {
		object.AddUnhealthy(resource, count)
	}
	object.VGPUCards = ParseCards(scheduling.GetVgpuCards())
}

func schedulingOf(object *model.Object) *headroomv1.Scheduling {
	scheduling := &headroomv1.Scheduling{
		Cordoned:         object.Cordoned,
		NotReady:         object.NotReady,
		DeclaredFeatures: object.DeclaredFeatures,
		UnhealthyDevices: object.UnhealthyDevices,
	}
	for _, t := range object.Taints {
		scheduling.Taints = append(scheduling.Taints, &headroomv1.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	}
	for _, card := range object.VGPUCards {
		scheduling.VgpuCards = append(scheduling.VgpuCards, CardMessage(card))
	}
	return scheduling
}

// ParseCards converts the cards that HAMi or Volcano shares. It brings their amounts into the range that a card can have.
func ParseCards(messages []*headroomv1.VGPUCard) []model.VGPUCard {
	var cards []model.VGPUCard
	for _, m := range messages[:min(len(messages), vgpu.MaxCards)] {
		cards = append(cards, model.VGPUCard{
			Resource:  intern(m.GetResource()),
			UUID:      m.GetUuid(),
			Model:     intern(m.GetModel()),
			Slots:     max(1, vgpu.InRange(m.GetSlots())),
			MemoryMiB: vgpu.InRange(m.GetMemoryMib()),
			Cores:     vgpu.InRange(m.GetCores()),
			Unhealthy: m.GetUnhealthy(),
			Cordoned:  m.GetCordoned(),
			MIG:       m.GetMig(),
		})
	}
	return cards
}

// CardMessage converts one card.
func CardMessage(card model.VGPUCard) *headroomv1.VGPUCard {
	return &headroomv1.VGPUCard{
		Resource:  card.Resource,
		Uuid:      card.UUID,
		Model:     card.Model,
		Slots:     card.Slots,
		MemoryMib: card.MemoryMiB,
		Cores:     card.Cores,
		Unhealthy: card.Unhealthy,
		Cordoned:  card.Cordoned,
		Mig:       card.MIG,
	}
}
