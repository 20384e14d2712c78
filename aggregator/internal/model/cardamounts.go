package model

import (
	"slices"

	"github.com/headroom/headroom/internal/vgpu"
)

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

// AverageFreeOnCards returns what the GPUs have free of an amount on average, after more of it has been taken.
// Some GPU has at least that much.
func (f *Facts) AverageFreeOnCards(onCards CardAmount, taken int64) int64 {
	total, _ := f.Setting.Totals.Find(onCards.Resource)
	free := total.Allocatable - total.Most - taken
	return (free + onCards.Cards - 1) / onCards.Cards
}

// SurelyFreeOnOneCard returns how much of a resource some GPU surely has free. isOnCards is false for a resource that a
// container need not get from one GPU.
func (f *Facts) SurelyFreeOnOneCard(resource string) (free int64, isOnCards bool) {
	isVolcanos := resource == vgpu.Volcano.MemoryMiB || resource == vgpu.Volcano.Cores
	if isVolcanos {
		cards, _ := f.CardsOf(vgpu.Volcano.Cards)
		uses, unassigned := CountCards(cards, f.Pods)
		if len(uses) > 0 {
			return mostFreeOnOneCard(uses, unassigned, resource), true
		}
	}
	i := slices.IndexFunc(f.CardAmounts, func(onCards CardAmount) bool { return onCards.Resource == resource })
	if i < 0 || f.CardAmounts[i].Cards == 0 {
		return 0, isVolcanos
	}
	return max(0, f.AverageFreeOnCards(f.CardAmounts[i], 0)), true
}

// mostFreeOnOneCard returns the most of Volcano's memory or cores that one GPU has free, if all unassigned pods are on that GPU.
func mostFreeOnOneCard(uses []CardUse, unassigned []*Pod, resource string) int64 {
	var most int64
	for _, use := range uses {
		switch {
		case !use.HasFreeSlot():
		case resource == vgpu.Volcano.Cores:
			most = max(most, use.Cores-use.UsedCores)
		default:
			most = max(most, use.MemoryMiB-use.UsedMemoryMiB)
		}
	}
	for _, pod := range unassigned {
		most -= pod.Requested(resource)
	}
	return max(0, most)
}
