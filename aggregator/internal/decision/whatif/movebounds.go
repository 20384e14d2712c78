package whatif

import (
	"cmp"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// This file bounds from the nodes' totals how many moves a node or a domain needs. The search passes
// over those that need more moves than it has left, without asking the kubelet model or the rules.

// requestsByTotals returns those of a pod's requests that only a node's totals can cover. A class can serve the others.
func requestsByTotals(fleet placement.Fleet, spec *model.PodSpec) []kubelet.Request {
	pod, err := workload.New(spec)
	if err == nil {
		pod, err = pod.WithDevices(&workload.Names{Fleet: fleet.Snapshot})
	}
	if err != nil {
		return nil // Without requests, the bounds rule nothing out.
	}
	return pod.Shape.Requests()
}

// mayBeMovable reports whether a pod passes those tests of evictionChecker that need no advice.
func (s *moveSearch) mayBeMovable(node *model.Node, pod *model.Pod) bool {
	return mustLeave(pod) && s.rules.whyStays(runningPod{Pod: pod, node: node}) == 0
}

// copiesByMoves returns, for each number of moves from 0 on, the most copies of the pod that a node could take after them.
// If plugins is not nil, the resources of that kubelet's device plugins set no limit, as for a copy that may fail.
func (s *moveSearch) copiesByMoves(node *model.Node, plugins *kubelet.Node) []int {
	totals := slices.Clone(node.Setting.Totals)
	// largest has, for each total, what each pod that may move requests of it, with the largest request first.
	largest := make([][]int64, len(totals))
	moves := 0
	for _, pod := range node.Pods {
		if !s.mayBeMovable(node, pod) {
			continue
		}
		moves++
		for _, request := range pod.Requests {
			at := slices.IndexFunc(totals, func(total kubelet.Total) bool { return total.Resource == request.Resource })
			if at >= 0 {
				largest[at] = append(largest[at], request.Amount)
			}
		}
	}
	for _, amounts := range largest {
		slices.SortFunc(amounts, func(a, b int64) int { return cmp.Compare(b, a) })
	}
	copies := make([]int, 1+moves)
	for moved := range copies {
		_, copies[moved] = totals.Copies(s.requestsForBounds, plugins, model.MaxPods)
		for i, amounts := range largest {
			if moved < len(amounts) {
				totals[i].Least -= amounts[moved]
				totals[i].Most -= amounts[moved]
			}
		}
	}
	return copies
}

// fewestMovesOn returns a lower bound of the moves after which a node is sure to take one more copy of the pod.
func (s *moveSearch) fewestMovesOn(node *model.Node) int {
	if s.pod.NodeName != "" {
		return 1 // No scheduler counts the devices of a pod that names its node.
	}
	moves := slices.IndexFunc(s.copiesByMoves(node, nil), func(copies int) bool { return copies > 0 })
	if moves < 0 {
		return math.MaxInt
	}
	return max(1, moves)
}

// mostCopiesIn returns an upper bound of the copies of the pod that some nodes take together after at most so many moves.
func (s *moveSearch) mostCopiesIn(names []string, moves int) int {
	// most has the bound for the nodes so far, by the number of moves.
	most := make([]int, moves+1)
	for _, name := range names {
		node := s.Get(name)
		copies := s.copiesByMoves(node, node.Kubelet)
		for all := moves; all >= 0; all-- {
			best := 0
			for here := range min(all+1, len(copies)) {
				best = max(best, most[all-here]+copies[here])
			}
			most[all] = best
		}
	}
	return most[moves]
}

// copiesNeededIn returns how many copies of the pod must fit in a domain for moves within that domain to place the request.
// It returns 0 if that is not known. refused is the advice on the fleet as it is.
func (s *moveSearch) copiesNeededIn(domains []domain, refused *placement.Advice) int {
	if len(s.query.Gangs) == 0 || len(refused.Gangs) == 0 || len(domains) == 0 {
		return 0
	}
	gang := s.query.Gangs[0]
	workers := gang.Workers
	mayNeedFewer := len(gang.Running) > 0 || workers.Elastic != nil || workers.Queue != nil || workers.Update != nil || workers.EveryNode
	topology := domains[0].topology
	if mayNeedFewer || gang.RequiredLevel == "" || topology == nil || topology.Name != refused.Gangs[0].Topology {
		return 0
	}
	// Advice may then join units whose parents differ.
	if topology.Detected && len(topology.SkippedLevels(s.Topologies.Members())) > 0 {
		return 0
	}
	needed := max(1, workers.Count)
	for _, d := range domains {
		// If a domain has room already, a move elsewhere might lift a rule that keeps the gang out of it.
		if s.mostCopiesIn(d.nodes, 0) >= needed {
			return 0
		}
	}
	return needed
}

// hasBudgets reports whether a disruption budget covers a pod on some nodes. What the search finds on
// such a node depends on the pods that it has chosen by then, so the search must not put off the node.
func (s *moveSearch) hasBudgets(names []string) bool {
	isCovered := func(pod *model.Pod) bool { return mustLeave(pod) && len(pod.Budgets(s.Objects)) > 0 }
	return slices.ContainsFunc(names, func(name string) bool { return slices.ContainsFunc(s.Get(name).Pods, isCovered) })
}
