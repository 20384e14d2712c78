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

// PreFilter applies to a pod with an extended resource, on a fleet in which some node has such amounts.
func (CardAmounts) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	isExtended := func(r kubelet.Request) bool { return amount.IsExtended(r.Resource) }
	if !slices.ContainsFunc(pod.Shape.Requests(), isExtended) || !cluster.With(index.SharesCards).Any() {
		return nil
	}
	return cardAmountFilter{requests: pod.Shape.Requests()}
}

type cardAmountFilter struct{ requests []kubelet.Request }

func (f cardAmountFilter) Filter(info NodeInfo) Result {
	for _, onCards := range info.Node.CardAmounts {
		need := kubelet.AmountOf(onCards.Resource, f.requests)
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

// surelyFreeOnOneCard returns the average that the cards have free. Some card has at least that much.
func surelyFreeOnOneCard(info NodeInfo, onCards model.CardAmount) int64 {
	total, _ := info.Node.Setting.Totals.Find(onCards.Resource)
	free := total.Allocatable - total.Most
	for _, pod := range info.Assumed {
		free -= kubelet.AmountOf(onCards.Resource, pod.Shape.Requests())
	}
	return (free + onCards.Cards - 1) / onCards.Cards
}

// AmountOnCardsUnknown means that the node's cards have enough of a resource together, but perhaps none has enough alone.
type AmountOnCardsUnknown struct{ Resource string }

// DoubtKind implements reason.Doubt.
func (AmountOnCardsUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// AmountIsAligned means that the Topology Manager aligns a resource whose ids the kubelet model does not track.
type AmountIsAligned struct{ Resource string }

// DoubtKind implements reason.Doubt.
func (AmountIsAligned) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
