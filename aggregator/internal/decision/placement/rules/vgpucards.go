package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	"github.com/headroom/headroom/internal/vgpu"
)

// VGPUCards is the rule of HAMi's and Volcano's schedulers. Each container needs its number of different cards, and each
// of those cards needs a free slot and enough memory and cores. A container that names no memory needs all of a card's.
type VGPUCards struct{}

// PreFilter applies to a pod that asks for part of a card. On a fleet with shared cards it also applies to a pod with
// whole GPUs, since HAMi then schedules those too.
func (VGPUCards) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	var filters filterList
	for _, system := range vgpu.Systems {
		if kubelet.AmountOf(system.Cards, pod.Shape.Requests()) == 0 {
			continue
		}
		filter := cardFilter{
			system:        system,
			needs:         cardNeedsOf(system, pod.Spec),
			namesNode:     namesNode(pod),
			fleetHasCards: cluster.With(index.SharesCards).Any(),
		}
		if filter.fleetHasCards || filter.needsScheduler() {
			filters = append(filters, filter)
		}
	}
	return filters.asFilter()
}

type cardFilter struct {
	system        vgpu.System
	needs         []cardNeed
	namesNode     bool
	fleetHasCards bool
}

// needsScheduler reports whether the pod can run only on a node whose cards the system shares.
func (f cardFilter) needsScheduler() bool {
	return f.system == vgpu.Volcano || slices.ContainsFunc(f.needs, func(need cardNeed) bool { return need.isPart })
}

func (f cardFilter) Filter(info NodeInfo) Result {
	cards, known := info.Node.CardsOf(f.system.Cards)
	switch {
	case !known:
		return doubted(CardsUnknown{Resource: f.system.Cards})
	case len(cards) == 0:
		return f.withoutCards(info.Node)
	case f.namesNode:
		return doubted(CardsNeedScheduler{})
	case slices.ContainsFunc(cards, func(card model.VGPUCard) bool { return card.MIG }):
		return doubted(CardsAreSplitByMIG{})
	}

	unused, _ := model.CountCards(cards, nil)
	if !placeOnCards(unused, f.needs, spreadOverCards) {
		return ineligible(f.needs[0].noRoom())
	}
	// The scheduler's policy for choosing cards is not known, so the pod must fit under both.
	fits, tries := 0, 0
	for _, policy := range []cardPolicy{spreadOverCards, packOnCards} {
		for _, assumption := range []assumption{bestCase, worstCase} {
			tries++
			if placeOnCards(f.countUse(info, cards, policy, assumption), f.needs, policy) {
				fits++
			}
		}
	}
	switch fits {
	case 0:
		return refused(f.needs[0].noRoom())
	case tries:
		return Result{}
	}
	return doubted(CardUseUnknown{})
}

// withoutCards decides on a node that has no annotation about cards. A file may have left the annotations out.
func (f cardFilter) withoutCards(node *model.Node) Result {
	hasSlots := node.Setting.Totals == nil || node.Allocatable[f.system.Cards] > 0
	if !f.needsScheduler() || !hasSlots {
		return Result{} // The node's totals decide.
	}
	if node.Watched || node.ObjectKnown && f.fleetHasCards {
		return ineligible(NoSharedCards{})
	}
	return doubted(CardsUnknown{Resource: f.system.Cards})
}

// countUse returns what the node's pods, and the pods that the request has placed there, have of each card.
func (f cardFilter) countUse(info NodeInfo, cards []model.VGPUCard, policy cardPolicy, assumption assumption) []model.CardUse {
	isGone := func(pod *model.Pod) bool {
		return pod.HasEnded() || pod.Fate == model.Terminating && assumption == bestCase
	}
	uses, unassigned := model.CountCards(cards, slices.DeleteFunc(slices.Clone(info.Pods), isGone))
	for _, pod := range unassigned {
		isYetToBeAssigned := pod.Shape != nil && (pod.Held || pod.Pending)
		switch {
		case isYetToBeAssigned:
			placeOnCards(uses, cardNeedsOf(f.system, pod.Spec.Decode()), policy)
		case pod.Shape != nil && assumption == bestCase:
			placeOnCards(uses, cardNeedsOf(f.system, pod.Spec.Decode()), packOnCards)
		case assumption == worstCase:
			takeRoomiestCards(uses, pod.Requested(f.system.Cards))
		}
	}
	if info.Node.MayHaveMorePods && assumption == worstCase {
		takeRoomiestCards(uses, int64(len(uses)))
	}
	for _, pod := range info.Assumed {
		placeOnCards(uses, cardNeedsOf(f.system, pod.Spec), policy)
	}
	return uses
}

// NoSharedCards means that the pod asks for part of a card, and neither HAMi nor Volcano shares the node's GPUs.
type NoSharedCards struct{}

// RefusalKind implements reason.Cause.
func (NoSharedCards) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// NoRoomOnCards means that too few cards have room. Its fields are those of the pod's first container with cards.
// MemoryMiB is 0 if that container needs a percentage of each card's memory.
type NoRoomOnCards struct{ Cards, MemoryMiB, MemoryPercent, Cores int64 }

// RefusalKind implements reason.Cause.
func (NoRoomOnCards) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// CardsUnknown means that no readable annotation of the Node describes the cards of a resource.
type CardsUnknown struct{ Resource string }

// DoubtKind implements reason.Doubt.
func (CardsUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// CardUseUnknown means that the cards have room only under some assumptions about other pods.
type CardUseUnknown struct{}

// DoubtKind implements reason.Doubt.
func (CardUseUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// CardsNeedScheduler means that a pod names its node, so that no scheduler gives it cards.
type CardsNeedScheduler struct{}

// DoubtKind implements reason.Doubt.
func (CardsNeedScheduler) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }

// CardsAreSplitByMIG means that the scheduler makes MIG instances on the node's cards as pods need them.
type CardsAreSplitByMIG struct{}

// DoubtKind implements reason.Doubt.
func (CardsAreSplitByMIG) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
