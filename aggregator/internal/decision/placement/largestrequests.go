package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// loweredFit is a pod with smaller requests than were asked for, and a node on which it was seen to fit.
type loweredFit struct {
	node *candidateNode
	// pod is nil if no such pod is known.
	pod *podInfo
}

// largestOnAnyNode improves on the smaller requests that fit on the search's own node. The node that comes closest
// to the request often has little on any one NUMA node, so another node may take far more. lowered may be nil.
func (m *missSearch) largestOnAnyNode(lowered *podInfo) loweredFit {
	m.tries = 0
	best := loweredFit{node: m.refused.candidateNode, pod: lowered}
	requests := loweredRequests(m.pod, lowered)
	if lowered == nil {
		requests = requestsOf(m.pod)
	}
	// Lowering a single request is better if that keeps a larger share of what was asked for.
	for _, request := range requests {
		least := int64(math.Round(m.keptShare(best.pod)*float64(request.of(m.pod)))) + 1
		best = cmp.Or(m.largestAmount(m.pod, request, least), best)
	}
	if len(loweredRequests(m.pod, best.pod)) == 1 {
		return best
	}

	best = m.lowerOnRoomiestNodes(best)
	for _, request := range loweredRequests(m.pod, best.pod) {
		best = cmp.Or(m.largestAmount(best.pod, request, request.of(best.pod)+1), best)
	}
	return best
}

// lowerOnRoomiestNodes lowers several requests at once, on the few nodes that have the most left of each request.
// It returns the fit that keeps the largest share, which may be best.
func (m *missSearch) lowerOnRoomiestNodes(best loweredFit) loweredFit {
	for _, request := range requestsOf(m.pod) {
		roomiest := m.nodesWithAtLeast(request, 1)
		for _, roomy := range roomiest[:min(len(roomiest), maxMissNodes)] {
			if m.exhausted() {
				return best
			}
			refused := m.evaluate(roomy.name, m.fleet.Get(roomy.name), m.pod)
			if refused.Verdict != reason.NoFit {
				continue
			}
			there := &missSearch{planner: m.planner, ctx: m.ctx, refused: refused, pod: m.pod}
			lowered := there.lowerUntilFits()
			m.tries += there.tries
			if m.keptShare(lowered) > m.keptShare(best.pod) {
				best = loweredFit{node: refused.candidateNode, pod: lowered}
				m.ignoredUnevaluated = m.ignoredUnevaluated || there.ignoredUnevaluated
			}
		}
	}
	return best
}

// keptShare returns the product of the shares that a lowered pod keeps of each request. It is 0 for nil.
func (m *missSearch) keptShare(lowered *podInfo) float64 {
	if lowered == nil {
		return 0
	}
	share := 1.0
	for _, request := range loweredRequests(m.pod, lowered) {
		share *= float64(request.of(lowered)) / float64(request.of(m.pod))
	}
	return share
}

// largestAmount changes one request of a pod to the largest amount, from least up to what was asked for, that fits on some node.
// It returns the zero value if there is none.
func (m *missSearch) largestAmount(base *podInfo, request containerRequest, least int64) loweredFit {
	var best loweredFit
	variants := newPodVariants(base, request)
	for _, roomy := range m.nodesWithAtLeast(request, least) {
		if m.exhausted() {
			break
		}
		if roomy.free < least {
			continue
		}
		node := m.candidate(roomy.name, m.fleet.Get(roomy.name))
		if m.rulesRefuse(node) {
			continue
		}
		search := amountSearch{missSearch: m, node: node, podVariants: variants}
		largest := search.largestBetween(least, min(roomy.free, request.of(m.pod)))
		if largest > 0 {
			best = loweredFit{node: node, pod: variants.withAmount(largest)}
			least = largest + 1
		}
	}
	return best
}

// freeAmount is the most of a resource that one node's totals can have left.
type freeAmount struct {
	name string
	free int64
}

// nodesWithAtLeast returns the nodes whose totals may have an amount left, with the roomiest first.
// The nodes whose totals lack the resource come last: totals set no bound on a class or on DRA devices.
func (m *missSearch) nodesWithAtLeast(request containerRequest, least int64) []freeAmount {
	var listed, unlisted []freeAmount
	for row := range m.rows() {
		if row.Node == nil {
			continue
		}
		total, isListed := row.Node.Setting.Totals.Find(request.resource)
		free := total.Allocatable - total.Least
		switch {
		case !isListed:
			unlisted = append(unlisted, freeAmount{name: row.Name, free: request.of(m.pod)})
		case free >= least:
			listed = append(listed, freeAmount{name: row.Name, free: free})
		}
	}
	slices.SortStableFunc(listed, func(a, b freeAmount) int { return cmp.Compare(b.free, a.free) })
	return append(listed, unlisted...)
}
