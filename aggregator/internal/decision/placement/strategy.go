package placement

import (
	"math"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

// localDistance is the distance that firmware gives from a NUMA node to itself.
const localDistance = 10

// load is how full a node is before a pod.
type load struct {
	totals kubelet.Totals
	levels class.Levels
	// state is nil when the caller has only the node's row.
	state *nodefit.State
}

func (c *candidateNode) load() load {
	return load{totals: c.Kubelet.Totals, levels: c.Levels(), state: &c.State}
}

// addPart takes one named part of a strategy's score.
type addPart func(name string, score float64)

// strategyScore returns the mean of the parts of the request's strategy.
func (r *Request) strategyScore(node *model.Node, before load, decision *nodefit.Decision) float64 {
	sum := 0.0
	parts := 0.0
	r.strategyParts(node, before, decision, func(_ string, score float64) {
		sum += score
		parts++
	})
	return rounded(sum / max(1, parts))
}

func (r *Request) strategyParts(node *model.Node, before load, decision *nodefit.Decision, add addPart) {
	switch r.Strategy {
	case LeastNUMA:
		leastNUMAParts(node, decision, add)
	case LeastFragmentation:
		free := node.Free()
		if before.state != nil {
			free = before.state.Free()
		}
		growth := r.mix.Growth(free, r.mix.Selectors.Matching(node.Facts), decision.Shape.Requests(), decision.Takes())
		add("fragmentation", fragmentationScore(growth))
	default:
		r.fullnessParts(before, decision, add)
	}
}

// fullnessParts has a part for each resource and class that the pod asks for. It serves the strategies pack and spread.
func (r *Request) fullnessParts(before load, decision *nodefit.Decision, add addPart) {
	requests := decision.Shape.Requests()
	if len(requests)+len(decision.Fill) > 1 {
		requests = requests[1:] // The first request is the pod's slot, which counts only if the pod asks for nothing else.
	}
	for _, request := range requests {
		total, _ := before.totals.Find(request.Resource)
		if total.Allocatable > 0 {
			requested := min(amount.Max, total.Least+request.Amount)
			add(request.Resource, r.fullnessScore(float64(requested)/float64(total.Allocatable)))
		}
	}
	for _, fill := range decision.Fill {
		size, used := before.levels.Of(fill.Class)
		add(fill.Label, r.fullnessScore((used+fill.Taken)/max(1, size)))
	}
}

func (r *Request) fullnessScore(share float64) float64 {
	if r.Strategy == Spread {
		return FullScore * (1 - min(1, share))
	}
	return FullScore * min(1, share)
}

// fragmentationScore is 50 when the pod changes nothing, 25 when it makes one more device unusable, and 75 when it makes one fewer so.
func fragmentationScore(growth float64) float64 {
	return FullScore / 2 * (1 - growth/(1+math.Abs(growth)))
}

// leastNUMAParts scores how few NUMA nodes the whole pod spans, and how close together those are.
func leastNUMAParts(node *model.Node, decision *nodefit.Decision, add addPart) {
	if node.Kubelet == nil || decision.Grants == nil {
		return
	}
	var granted numa.Mask
	span := 1
	for _, grant := range decision.Grants {
		granted |= grant.Nodes
		span = max(span, grant.Span, granted.Width())
	}
	if decision.Allocations != nil {
		span = max(span, len(nodefit.WithNUMANodesOf(node.Kubelet.IDs(granted), decision.Allocations)))
	}
	add("numaNodes", FullScore/float64(span))
	distance := node.Kubelet.Distances().Longest(granted)
	if distance > 0 && span == granted.Width() {
		add("numaDistance", min(FullScore, FullScore*localDistance/float64(distance)))
	}
}
