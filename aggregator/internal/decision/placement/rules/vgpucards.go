package rules

import (
	"cmp"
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

// PreFilter applies to a pod that asks for part of a GPU. On a fleet with shared GPUs it also applies to a pod with
// whole GPUs, since HAMi then schedules those too, and to a pod with a class, which may stand for those GPUs.
func (VGPUCards) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	var filters filterList
	for _, system := range vgpu.Systems {
		needs := cardNeedsOf(system, pod.Spec, classLimits{})
		if len(needs) == 0 && len(pod.Requests) == 0 {
			continue
		}
		isPart := slices.ContainsFunc(needs, func(need cardNeed) bool { return need.isPart })
		filter := cardFilter{
			system:         system,
			pod:            pod,
			needsScheduler: isPart || system == vgpu.Volcano && len(needs) > 0,
			fleetHasCards:  cluster.With(index.SharesCards).Any(),
		}
		if filter.fleetHasCards || filter.needsScheduler {
			filters = append(filters, filter)
		}
	}
	return filters.asFilter()
}

type cardFilter struct {
	system vgpu.System
	pod    *workload.PodSet
	// needsScheduler is set when the pod can run only on a node whose GPUs the system shares.
	needsScheduler bool
	fleetHasCards  bool
}

func (f cardFilter) Filter(info NodeInfo) Result {
	cards, known := info.Node.CardsOf(f.system.Cards)
	if known && len(cards) == 0 {
		return f.withoutCards(info.Node)
	}
	ofClasses := classLimitsOn(info.Node, f.pod)
	needs := cardNeedsOf(f.system, f.pod.Spec, ofClasses)
	switch {
	case len(needs) == 0:
		return Result{}
	case !known:
		return doubted(CardsUnknown{Resource: f.system.Cards})
	case namesNode(f.pod):
		return doubted(CardsNeedScheduler{})
	case slices.ContainsFunc(cards, func(card model.VGPUCard) bool { return card.MIG }):
		return doubted(CardsAreSplitByMIG{})
	}

	result := ofClasses.soften(f.findRoom(info, cards, f.scheduled(needs)))
	if result.Passed() && f.system == vgpu.Volcano && slices.ContainsFunc(needs, isInitNeed) {
		return doubted(InitContainerGetsNoCard{})
	}
	return result
}

// scheduled returns the needs that the system's scheduler reads. Volcano ignores init containers.
func (f cardFilter) scheduled(needs []cardNeed) []cardNeed {
	if f.system == vgpu.Volcano {
		return slices.DeleteFunc(slices.Clone(needs), isInitNeed)
	}
	return needs
}

// findRoom judges whether a node's GPUs have room for some needs.
func (f cardFilter) findRoom(info NodeInfo, cards []model.VGPUCard, needs []cardNeed) Result {
	unused, _ := model.CountCards(cards, nil)
	if unmet := placeOnCards(unused, needs, spreadOverCards); unmet != nil {
		return ineligible(unmet.noRoom())
	}
	// The scheduler's policy for choosing GPUs is not known, so the pod must fit under both.
	var firstUnmet *cardNeed
	fitsSometimes := false
	for _, policy := range []cardPolicy{spreadOverCards, packOnCards} {
		for _, assumption := range []assumption{bestCase, worstCase} {
			unmet := placeOnCards(f.countUse(info, cards, policy, assumption), needs, policy)
			firstUnmet = cmp.Or(firstUnmet, unmet)
			fitsSometimes = fitsSometimes || unmet == nil
		}
	}
	switch {
	case firstUnmet == nil:
		return Result{}
	case fitsSometimes:
		return doubted(CardUseUnknown{})
	}
	return refused(firstUnmet.noRoom())
}

// withoutCards decides on a node that has no annotation about cards. A file may have left the annotations out.
func (f cardFilter) withoutCards(node *model.Node) Result {
	if !f.needsScheduler {
		return Result{}
	}
	hasSlots := node.Setting.Totals == nil || node.Allocatable[f.system.Cards] > 0
	if !hasSlots && kubelet.AmountOf(f.system.Cards, f.pod.Shape.Requests()) > 0 {
		return Result{} // The node's totals refuse the pod.
	}
	if !hasSlots || node.Watched || node.ObjectKnown && f.fleetHasCards {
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
	place := func(spec *model.PodSpec, ofClasses classLimits, policy cardPolicy) {
		needs := f.scheduled(cardNeedsOf(f.system, spec, ofClasses))
		if assumption == bestCase {
			// HAMi frees what the init containers had once they have ended.
			needs = slices.DeleteFunc(needs, isInitNeed)
		}
		placeOnCards(uses, needs, policy)
	}
	for _, pod := range unassigned {
		isYetToBeAssigned := pod.Shape != nil && (pod.Held || pod.Pending)
		switch {
		case isYetToBeAssigned:
			place(pod.Spec.Decode(), classLimits{}, policy)
		case pod.Shape != nil && assumption == bestCase:
			place(pod.Spec.Decode(), classLimits{}, packOnCards)
		case assumption == worstCase:
			takeRoomiestCards(uses, pod.RequestedCards(f.system.Cards))
		}
	}
	if info.Node.MayHaveMorePods && assumption == worstCase {
		takeRoomiestCards(uses, int64(len(uses)))
	}
	for _, pod := range info.Assumed {
		ofClasses := classLimitsOn(info.Node, pod)
		if ofClasses.hasAlternatives && assumption == bestCase {
			ofClasses = classLimits{}
		}
		place(pod.Spec, ofClasses, policy)
	}
	return uses
}

// NoSharedCards means that the pod asks for part of a card, and neither HAMi nor Volcano shares the node's GPUs.
type NoSharedCards struct{}

// RefusalKind implements reason.Cause.
func (NoSharedCards) RefusalKind() reason.RefusalKind { return reason.RefusedNodeTotals }

// NoRoomOnCards means that too few cards have room. Its fields are those of the first container that finds no room.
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

// InitContainerGetsNoCard means that an init container asks for a GPU, and Volcano's scheduler assigns none to such a container.
type InitContainerGetsNoCard struct{}

// DoubtKind implements reason.Doubt.
func (InitContainerGetsNoCard) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }

// CardsAreSplitByMIG means that the scheduler makes MIG instances on the node's cards as pods need them.
type CardsAreSplitByMIG struct{}

// DoubtKind implements reason.Doubt.
func (CardsAreSplitByMIG) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
