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
	// Containers has each container that its scheduler has put on the GPU.
	Containers []ContainerOnCard
}

// ContainerOnCard is what one container of a pod has of a GPU.
type ContainerOnCard struct {
	Pod *Pod
	VGPU
}

// Add counts one container's part of the card.
func (u *CardUse) Add(memoryMiB, cores int64) {
	u.UsedSlots++
	u.UsedMemoryMiB += memoryMiB
	u.UsedCores += cores
}

// HasFreeSlot reports whether the scheduler could put one more container on the GPU, if that needed no memory or cores.
func (u *CardUse) HasFreeSlot() bool { return !u.Unhealthy && !u.Cordoned && u.UsedSlots < u.Slots }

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
			if len(cards) > 0 && pod.RequestedCards(cards[0].Resource) > 0 {
				unassigned = append(unassigned, pod)
			}
			continue
		}
		for _, v := range pod.VGPUs {
			use := &uses[indexOf(v)]
			use.Add(v.MemoryMiB, v.Cores)
			use.Containers = append(use.Containers, ContainerOnCard{Pod: pod, VGPU: v})
		}
	}
	return uses, unassigned
}

// RequestedCards returns how many slots of a resource the pod takes. Volcano gives one to a pod that asks only for memory.
func (p *Pod) RequestedCards(resource string) int64 {
	if resource == vgpu.Volcano.Cards && p.Requested(vgpu.Volcano.MemoryMiB) > 0 {
		return max(1, p.Requested(resource))
	}
	return p.Requested(resource)
}

// markVGPUs marks the devices that HAMi or Volcano shares. It changes inventory.
func (f *Facts) markVGPUs(inventory class.Inventory) {
	for i := range inventory {
		item := &inventory[i]
		isShared := slices.ContainsFunc(f.VGPUCards, func(card VGPUCard) bool { return card.Resource == item.Resource })
		if isShared && item.Origin == class.Plugin {
			item.Device = item.Clone()
			item.VGPU = true
		}
	}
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

// addHoldingsTo gives each container a slot of an item, and its share of whichever is fuller: the GPU's memory or its cores.
func (u *CardUse) addHoldingsTo(item *class.Item) {
	share := func(used, total int64) int64 { return used * class.One / max(1, total) }
	coresAreFuller := share(u.UsedCores, u.Cores) > share(u.UsedMemoryMiB, u.MemoryMiB)
	for _, container := range u.Containers[:min(int64(len(u.Containers)), item.Units)] {
		taken := share(container.MemoryMiB, u.MemoryMiB)
		if coresAreFuller {
			taken = share(container.Cores, u.Cores)
		}
		use := class.Use{Units: 1}
		use.ShareCorrection = taken - item.Share(use)
		addHolding(item, class.Holding{Namespace: container.Pod.Namespace(), Pods: []string{container.Pod.Name}, Use: use})
	}
}
