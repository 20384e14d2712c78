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
	isInit bool
}

// cardNeedsOf returns a need for each of a pod's containers that asks for GPUs, by its own limits or by those of its classes.
func cardNeedsOf(system vgpu.System, spec *model.PodSpec, ofClasses classLimits) []cardNeed {
	var needs []cardNeed
	for i, container := range spec.AllContainers() {
		var added amount.Map
		if ofClasses.byContainer != nil {
			added = ofClasses.byContainer[i]
		}
		need := cardNeedOf(system, container, added)
		need.isInit = i < len(spec.InitContainers)
		if need.cards > 0 {
			needs = append(needs, need)
		}
	}
	return needs
}

// cardNeedOf returns what a container needs. added is the limits that the container's classes stand for.
func cardNeedOf(system vgpu.System, container model.ContainerSpec, added amount.Map) cardNeed {
	asked := func(name string) (int64, bool) {
		quantity, found := container.Limits[corev1.ResourceName(name)]
		if !found {
			quantity, found = container.Requests[corev1.ResourceName(name)]
		}
		return vgpu.InRange(amount.Of(name, quantity)) + vgpu.InRange(added[name]), found || added[name] > 0
	}
	cards, hasCards := asked(system.Cards)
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
	// Without a number of GPUs, Volcano gives one GPU for a limit on memory, and HAMi for any of its limits.
	impliesOneCard := hasMemory || system == vgpu.HAMi && need.isPart
	if !hasCards && impliesOneCard {
		need.cards = 1
	}
	// HAMi's webhook gives all cores to a container that has all of the memory and names no cores.
	if system == vgpu.HAMi && !hasCores && !hasMemory && need.memoryPercent == vgpu.WholeCard {
		need.cores = vgpu.WholeCard
	}
	return need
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
	case !card.HasFreeSlot():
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

// placeOnCards adds one pod's needs to cards. It returns the first need that finds no room, or nil.
// HAMi judges each init container alone, before the app containers, and reserves the larger amount on each GPU.
func placeOnCards(cards []model.CardUse, needs []cardNeed, policy cardPolicy) (unmet *cardNeed) {
	var withInit []model.CardUse
	for i, need := range needs {
		target := cards
		if need.isInit {
			target = slices.Clone(cards)
		}
		if !need.placeOn(target, policy) {
			return &needs[i]
		}
		if need.isInit {
			withInit = append(withInit, target...)
		}
	}
	for _, peak := range withInit {
		card := &cards[slices.IndexFunc(cards, func(card model.CardUse) bool { return card.UUID == peak.UUID })]
		card.UsedSlots = max(card.UsedSlots, peak.UsedSlots)
		card.UsedMemoryMiB = max(card.UsedMemoryMiB, peak.UsedMemoryMiB)
		card.UsedCores = max(card.UsedCores, peak.UsedCores)
	}
	return nil
}

// placeOn adds the need to cards, and reports whether enough of them had room.
func (need cardNeed) placeOn(cards []model.CardUse, policy cardPolicy) bool {
	slices.SortStableFunc(cards, func(a, b model.CardUse) int { return cmp.Compare(fullness(a), fullness(b)) })
	if policy == packOnCards {
		slices.Reverse(cards)
	}
	left := need.cards
	for i := range cards {
		card := &cards[i]
		if left > 0 && need.fitsOn(card) {
			card.Add(need.memoryOn(card), need.cores)
			left--
		}
	}
	return left == 0
}

func isInitNeed(need cardNeed) bool { return need.isInit }

// takeRoomiestCards fills the cards that have the most memory left. It stands for a pod whose cards are unknown.
func takeRoomiestCards(cards []model.CardUse, count int64) {
	room := func(card model.CardUse) int64 {
		if !card.HasFreeSlot() {
			return 0
		}
		return card.MemoryMiB - card.UsedMemoryMiB
	}
	slices.SortStableFunc(cards, func(a, b model.CardUse) int { return cmp.Compare(room(b), room(a)) })
	for i := range min(count, int64(len(cards))) {
		cards[i].UsedSlots = cards[i].Slots
	}
}
