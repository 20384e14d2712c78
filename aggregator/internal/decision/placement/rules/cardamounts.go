package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	"github.com/headroom/headroom/internal/vgpu"
)

// CardAmounts is for a resource of which a device plugin offers an id for each unit of a card, as gpushare does for
// memory. The node's totals add up all cards, but the plugin's scheduler needs the whole amount on one card.
type CardAmounts struct{}

// PreFilter applies to a pod with an extended resource or a class, on a fleet in which some node has such amounts.
func (CardAmounts) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	isExtended := func(r kubelet.Request) bool { return amount.IsExtended(r.Resource) }
	asksForDevices := slices.ContainsFunc(pod.Shape.Requests(), isExtended) || len(pod.Requests) > 0
	if !asksForDevices || !cluster.With(index.SharesCards).Any() {
		return nil
	}
	return cardAmountFilter{pod: pod}
}

type cardAmountFilter struct{ pod *workload.PodSet }

func (f cardAmountFilter) Filter(info NodeInfo) Result {
	for _, onCards := range info.Node.CardAmounts {
		need := amountOn(info.Node, f.pod, onCards.Resource)
		switch {
		case need == 0:
		case onCards.HasNUMANodes && info.Node.KubeletPolicy().TopologyPolicy != "none":
			return doubted(AmountIsAligned{Resource: onCards.Resource})
		case onCards.Resource == vgpu.Volcano.MemoryMiB || onCards.Resource == vgpu.Volcano.Cores:
			// VGPUCards counts these for each card.
		case onCards.Cards > 1 && need > surelyFreeOnOneCard(info, onCards):
			return doubted(AmountOnCardsUnknown{Resource: onCards.Resource})
		}
	}
	return Result{}
}

// amountOn returns how much of a resource a pod asks for on a node, by name and by class.
func amountOn(node *model.Node, pod *workload.PodSet, resource string) int64 {
	return kubelet.AmountOf(resource, pod.Shape.Requests()) + classLimitsOn(node, pod).total(resource)
}

// surelyFreeOnOneCard returns how much some GPU has free after the request's earlier pods.
func surelyFreeOnOneCard(info NodeInfo, onCards model.CardAmount) int64 {
	var taken int64
	for _, pod := range info.Assumed {
		taken += amountOn(info.Node, pod, onCards.Resource)
	}
	return info.Node.AverageFreeOnCards(onCards, taken)
}

// AmountOnCardsUnknown means that the node's cards have enough of a resource together, but perhaps none has enough alone.
type AmountOnCardsUnknown struct{ Resource string }

// DoubtKind implements reason.Doubt.
func (AmountOnCardsUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// AmountIsAligned means that the Topology Manager aligns a resource whose ids the kubelet model does not track.
type AmountIsAligned struct{ Resource string }

// DoubtKind implements reason.Doubt.
func (AmountIsAligned) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
