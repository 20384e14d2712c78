package rules

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/vgpu"
)

// cardNeed is what one container needs of the cards that HAMi or Volcano shares.
type cardNeed struct {
	cards int64
	// memoryPercent counts only if memoryMiB is 0.
	memoryMiB, memoryPercent, cores int64
	// isPart is set when the container names memory or cores.
	isPart bool
}

// cardNeedsOf returns a need for each of a pod's containers that asks for cards.
func cardNeedsOf(system vgpu.System, spec *model.PodSpec) []cardNeed {
	var needs []cardNeed
	for _, c := range spec.AllContainers() {
		asked := func(name string) (int64, bool) {
			quantity, found := c.Limits[corev1.ResourceName(name)]
			if !found {
				quantity, found = c.Requests[corev1.ResourceName(name)]
			}
			return vgpu.InRange(amount.Of(name, quantity)), found
		}
		cards, _ := asked(system.Cards)
		if cards == 0 {
			continue
		}
		memoryMiB, hasMemory := asked(system.MemoryMiB)
		percent, hasPercent := asked(system.MemoryPercent)
		cores, hasCores := asked(system.Cores)
		need := cardNeed{
			cards:         cards,
			memoryMiB:     memoryMiB,
			memoryPercent: min(cmp.Or(percent, vgpu.WholeCard), vgpu.WholeCard),
			cores:         min(cores, vgpu.WholeCard),
			isPart:        hasMemory || hasPercent || hasCores,
		}
		// HAMi's webhook gives all cores to a container that has all of the memory and names no cores.
		if system == vgpu.HAMi && !hasCores && !hasMemory && need.memoryPercent == vgpu.WholeCard {
			need.cores = vgpu.WholeCard
		}
		needs = append(needs, need)
	}
	return needs
}

func (need cardNeed) noRoom() NoRoomOnCards {
	return NoRoomOnCards{Cards: need.cards, MemoryMiB: need.memoryMiB, MemoryPercent: need.memoryPercent, Cores: need.cores}
}

func (need cardNeed) memoryOn(card *model.CardUse) int64 {
	return cmp.Or(need.memoryMiB, card.MemoryMiB*need.memoryPercent/vgpu.WholeCard)
}

func (need cardNeed) fitsOn(card *model.CardUse) bool {
	freeCores := card.Cores - card.UsedCores
	switch {
	case card.Unhealthy || card.Cordoned || card.UsedSlots >= card.Slots:
		return false
	case need.memoryOn(card) > card.MemoryMiB-card.UsedMemoryMiB || need.cores > freeCores:
		return false
	case need.cores == vgpu.WholeCard && card.Cores == vgpu.WholeCard:
		return card.UsedSlots == 0
	}
	// A container that names no cores still needs a card that has some left.
	return freeCores > 0 || card.Cores == 0
}

// cardPolicy is the order in which a scheduler tries cards.
type cardPolicy int

const (
	spreadOverCards cardPolicy = iota
	packOnCards
)

// fullness adds up the shares of a card's slots, memory and cores that are in use.
func fullness(card model.CardUse) float64 {
	share := func(used, total int64) float64 { return float64(used) / float64(max(1, total)) }
	return share(card.UsedSlots, card.Slots) + share(card.UsedMemoryMiB, card.MemoryMiB) + share(card.UsedCores, card.Cores)
}

// placeOnCards adds one pod's needs to cards, and reports whether all of the needs found room.
func placeOnCards(cards []model.CardUse, needs []cardNeed, policy cardPolicy) bool {
	for _, need := range needs {
		slices.SortStableFunc(cards, func(a, b model.CardUse) int { return cmp.Compare(fullness(a), fullness(b)) })
		if policy == packOnCards {
			slices.Reverse(cards)
		}
		left := need.cards
		for i := range cards {
			if card := &cards[i]; left > 0 && need.fitsOn(card) {
				card.Add(need.memoryOn(card), need.cores)
				left--
			}
		}
		if left > 0 {
			return false
		}
	}
	return true
}

// takeRoomiestCards fills the cards that have the most memory left. It stands for a pod whose cards are unknown.
func takeRoomiestCards(cards []model.CardUse, count int64) {
	room := func(card model.CardUse) int64 {
		if card.Unhealthy || card.Cordoned || card.UsedSlots >= card.Slots {
			return 0
		}
		return card.MemoryMiB - card.UsedMemoryMiB
	}
	slices.SortStableFunc(cards, func(a, b model.CardUse) int { return cmp.Compare(room(b), room(a)) })
	for i := range min(count, int64(len(cards))) {
		cards[i].UsedSlots = cards[i].Slots
	}
}
