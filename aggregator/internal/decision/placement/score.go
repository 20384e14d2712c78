package placement

import (
	"cmp"
	"math"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// FullScore is the best that each part of a score can be.
const FullScore = 100

// score is how good a node is for a pod that the node takes. Its fields are compared in order.
// A pod's soft rules rank between alignment and cost. They are not part of a score, because they compare nodes with each other.
type score struct {
	trust     int
	alignment float64
	cost      allot.Cost
	strategy  float64
	// emptyUnits counts the racks and other units that the pod would be the first to use.
	emptyUnits uint8
}

// nodeScore is one node with its score.
type nodeScore struct {
	score
	// node is the node's number. Numbers are in order of name.
	node int
}

// bestFirst orders nodes by score, and nodes with equal scores by name.
func bestFirst(a, b *nodeScore) int {
	switch {
	case a.trust != b.trust:
		return b.trust - a.trust
	case a.alignment != b.alignment:
		return cmp.Compare(b.alignment, a.alignment)
	case a.cost != b.cost:
		return a.cost.Compare(b.cost)
	case a.strategy != b.strategy:
		return cmp.Compare(b.strategy, a.strategy)
	case a.emptyUnits != b.emptyUnits:
		return cmp.Compare(a.emptyUnits, b.emptyUnits)
	}
	return a.node - b.node
}

// scoreWithoutStrategy returns the parts of a score that do not depend on a node's totals.
func scoreWithoutStrategy(info rules.NodeInfo, pod *workload.PodSet, decision *nodefit.Decision) score {
	return score{
		trust:     trustScore(info, decision),
		alignment: alignmentScore(info.Node, pod, decision),
		cost:      decision.Cost,
	}
}

// trustScore is higher the more a decision can be relied on. Each uncertainty outweighs all that come after it in the list.
func trustScore(info rules.NodeInfo, decision *nodefit.Decision) int {
	uncertainties := [...]bool{
		info.Stale,
		decision.Verdict != reason.Fits,
		decision.Grants == nil,
		info.Node.Kubelet == nil,
		info.Node.Approximate,
		info.Node.Sample,
	}
	trust := 0
	for _, uncertain := range uncertainties {
		trust <<= 1
		if !uncertain {
			trust++
		}
	}
	return trust
}

// verdictTrust is the part of a trustScore that a verdict of FITS earns.
const verdictTrust = 1 << 4

// alignmentScore is FullScore when each container lies on one NUMA node. It is 0 when the kubelet's grants are unknown.
func alignmentScore(node *model.Node, pod *workload.PodSet, decision *nodefit.Decision) float64 {
	if node.Kubelet == nil {
		return 0
	}
	sum := 0.0
	for container, grant := range decision.Grants {
		span := grant.Span
		if decision.Allocations != nil {
			devices := nodefit.AllocationsOf(pod, container, decision.Allocations)
			span = max(span, len(nodefit.WithNUMANodesOf(node.Kubelet.IDs(grant.Nodes), devices)))
		}
		sum += FullScore / float64(span*len(decision.Grants))
	}
	return rounded(sum)
}

// rounded keeps two decimals, so that the score that users see is the score that decides.
func rounded(score float64) float64 { return math.Round(score*100) / 100 }
