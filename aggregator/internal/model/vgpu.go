package model

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/vgpu"
)

// VGPUCard is a GPU that the scheduler of HAMi or Volcano shares among pods.
type VGPUCard struct {
	// Resource is the resource whose slots the card has.
	Resource string
	// UUID is empty in a value that stands for cards of which nothing is known.
	UUID, Model string
	Slots       int64
	MemoryMiB   int64
	// Cores is in percent of the card.
	Cores                    int64
	Unhealthy, Cordoned, MIG bool
}

// VGPU is the part of a card that its scheduler has given to one container.
type VGPU struct {
	// Card is the card's UUID.
	Card             string
	MemoryMiB, Cores int64
}

// CardUse is what pods have of one card.
type CardUse struct {
	VGPUCard
	UsedSlots, UsedMemoryMiB, UsedCores int64
	// Pods has a pod once for each of its containers on the card.
	Pods []*Pod
}

// Add counts one container's part of the card.
func (u *CardUse) Add(memoryMiB, cores int64) {
	u.UsedSlots++
	u.UsedMemoryMiB += memoryMiB
	u.UsedCores += cores
}

// CardsOf returns the node's cards of one resource. known is false if the node has such cards but does not describe them.
func (f *Facts) CardsOf(resource string) (cards []VGPUCard, known bool) {
	for _, card := range f.VGPUCards {
		if card.Resource != resource {
			continue
		}
		if card.UUID == "" {
			return nil, false
		}
		cards = append(cards, card)
	}
	return cards, true
}

// CountCards adds up what some pods have been given of the cards of one resource.
// unassigned is the pods that request the resource, but do not say which of the cards they have.
func CountCards(cards []VGPUCard, pods []*Pod) (uses []CardUse, unassigned []*Pod) {
	for _, card := range cards {
		uses = append(uses, CardUse{VGPUCard: card})
	}
	indexOf := func(v VGPU) int {
		return slices.IndexFunc(cards, func(card VGPUCard) bool { return card.UUID == v.Card })
	}
	isElsewhere := func(v VGPU) bool { return indexOf(v) < 0 }
	for _, pod := range pods {
		isAssigned := len(pod.VGPUs) > 0 && !pod.Held && !slices.ContainsFunc(pod.VGPUs, isElsewhere)
		if !isAssigned {
			if len(cards) > 0 && pod.Requested(cards[0].Resource) > 0 {
				unassigned = append(unassigned, pod)
			}
			continue
		}
		for _, v := range pod.VGPUs {
			use := &uses[indexOf(v)]
			use.Add(v.MemoryMiB, v.Cores)
			use.Pods = append(use.Pods, pod)
		}
	}
	return uses, unassigned
}

// noteUndescribedCards adds an unknown card for each resource whose slots are named as HAMi and Volcano name them,
// if no annotation describes the cards.
func (f *Facts) noteUndescribedCards() {
	for i := range f.unreserved {
		item := &f.unreserved[i]
		hasNumberedSlots := item.UUID != "" && len(item.Slots) > 0 && strings.HasPrefix(strings.TrimPrefix(item.Slots[0], item.UUID), "-")
		if !hasNumberedSlots {
			continue
		}
		if !slices.ContainsFunc(f.VGPUCards, func(card VGPUCard) bool { return card.Resource == item.Resource }) {
			f.VGPUCards = append(slices.Clip(f.VGPUCards), VGPUCard{Resource: item.Resource})
		}
	}
}

// useAssignedCards makes the reported devices show the cards that the scheduler gave to pods, in place of the slots
// that the kubelet picked. It changes inventory.
func (f *Facts) useAssignedCards(inventory class.Inventory, system vgpu.System) {
	cards, _ := f.CardsOf(system.Cards)
	if len(cards) == 0 {
		return
	}
	uses, unassigned := CountCards(cards, slices.DeleteFunc(slices.Clone(f.Pods), func(p *Pod) bool { return p.Held || p.Pending }))
	if len(unassigned) > 0 {
		return
	}
	for _, use := range uses {
		i := slices.IndexFunc(inventory, func(item class.Item) bool { return item.Resource == use.Resource && item.ID == use.UUID })
		if i >= 0 && inventory[i].Status == class.Ready {
			inventory[i] = class.Item{Device: inventory[i].Device, Membership: inventory[i].Membership}
			use.addHoldingsTo(&inventory[i])
		}
	}
}

func (u *CardUse) addHoldingsTo(item *class.Item) {
	for _, pod := range u.Pods[:min(int64(len(u.Pods)), item.Units)] {
		addPodsHolding(item, pod, 1)
	}
}

// CardAmount describes a resource of which a device plugin offers an id for each unit of a card, such as each MiB.
type CardAmount struct {
	Resource string
	Cards    int64
	// HasNUMANodes is set when the plugin tells the kubelet the cards' NUMA nodes.
	HasNUMANodes bool
}

// cardCountResources maps such a resource to another, whose allocatable is the number of cards.
var cardCountResources = map[string]string{
	"aliyun.com/gpu-mem":    "aliyun.com/gpu-count",
	"volcano.sh/gpu-memory": "volcano.sh/gpu-number",
}

// cardAmounts returns the reported amounts or, if there are none, those that the node's allocatable shows.
func (f *Facts) cardAmounts(reported []CardAmount) []CardAmount {
	if len(reported) > 0 {
		return reported
	}
	var amounts []CardAmount
	for _, total := range f.Setting.Totals {
		if cards := f.Allocatable[cardCountResources[total.Resource]]; cards > 0 {
			amounts = append(amounts, CardAmount{Resource: total.Resource, Cards: cards})
		}
	}
	return amounts
}
