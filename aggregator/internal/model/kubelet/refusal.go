package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// explainMisalignment returns the simplest cause of the Topology Manager's refusal.
func (a *admission) explainMisalignment(state *managerState, demands []numa.Demand) reason.Refusal {
	for _, demand := range demands {
		if !demand.Possible() {
			return a.explainShortage(state, demand)
		}
	}
	for _, demand := range demands {
		width := demand.PreferredWidth
		if a.node.topology.Policy == topology.SingleNUMA {
			width = 1
		}
		for _, need := range demand.Needs {
			have := a.mostAvailable(state, demand, need, width)
			if need.Resource != "" && have < need.Amount {
				return reason.Refusal{
					Cause:    reason.TooFewOnNUMANodes{NUMANodes: width},
					Resource: need.Resource,
					Need:     need.Amount,
					Have:     have,
				}
			}
		}
	}
	return reason.Refusal{Cause: noCommonNUMANodes(demands)}
}

// explainShortage returns the refusal for a demand that all NUMA nodes together cannot meet.
func (a *admission) explainShortage(state *managerState, demand numa.Demand) reason.Refusal {
	need := demand.Needs[0]
	located := need.In(demand.Candidates)
	pool := a.node.pool(need.Resource)
	if pool < 0 {
		return exhausted(need.Resource, need.Amount, located)
	}
	free := int64(a.pools[pool].Available(state.devices[pool]))
	if free < need.Amount {
		return exhausted(need.Resource, need.Amount, free)
	}
	return reason.Refusal{
		Cause:    reason.DevicesWithoutNUMANode{},
		Resource: need.Resource,
		Need:     need.Amount,
		Have:     located,
	}
}

// mostAvailable returns the most that any width NUMA nodes offer for one of a demand's needs.
func (a *admission) mostAvailable(state *managerState, demand numa.Demand, need numa.Need, width int) int64 {
	if amount.IsMemory(need.Resource) {
		return a.node.memory.MostAvailable(state.memory, need.Resource, width)
	}
	return need.In(need.BestNodes(demand.Candidates, width))
}

// noCommonNUMANodes returns the cause for demands that can each be met, but not on the same NUMA nodes.
func noCommonNUMANodes(demands []numa.Demand) reason.NoCommonNUMANodes {
	var cause reason.NoCommonNUMANodes
	var distinct []reason.NUMADemand
	for _, demand := range demands {
		needs := amountsOf(demand)
		if !slices.ContainsFunc(distinct, func(other reason.NUMADemand) bool { return other.Needs == needs }) {
			distinct = append(distinct, reason.NUMADemand{Needs: needs, NUMANodes: demand.PreferredWidth})
		}
		if demand.PreferredWidth != demands[0].PreferredWidth {
			cause.DifferentWidths = true
		}
		if slices.ContainsFunc(demand.Needs, isFromInitContainer) {
			cause.BesideInit = true
		}
	}
	cause.Demands = reason.ListOf(distinct...)
	return cause
}

// isFromInitContainer reports whether a need only keeps a container on the NUMA nodes of an init container's grant.
func isFromInitContainer(need numa.Need) bool { return need.Resource == "" && need.Amount > 0 }

func amountsOf(demand numa.Demand) reason.List[reason.Amount] {
	var amounts []reason.Amount
	for _, need := range demand.Needs {
		if need.Resource != "" {
			amounts = append(amounts, reason.Amount{Resource: need.Resource, Amount: need.Amount})
		}
	}
	return reason.ListOf(amounts...)
}

// exhausted returns the refusal for a resource of which the whole node has too little.
func exhausted(resource string, need, have int64) reason.Refusal {
	return reason.Refusal{
		Cause:         reason.TooFewFree{},
		KubeletReason: reasonUnexpected,
		Resource:      resource,
		Need:          need,
		Have:          have,
	}
}

// explainPinningFailure returns the refusal for a container whose memory the Memory Manager could not pin.
func (a *admission) explainPinningFailure(state *managerState, c Container, cause reason.Cause) *reason.Refusal {
	manager := a.node.memory
	for _, request := range c.Memory {
		available := manager.MostAvailable(state.memory, request.Resource, numa.MaxNodes)
		if available >= request.Bytes {
			continue
		}
		r := exhausted(request.Resource, request.Bytes, available)
		if manager.Available(state.memory, request.Resource, manager.Nodes) >= request.Bytes {
			r.Cause = reason.NotPinnableTogether{}
		}
		return &r
	}
	return &reason.Refusal{Cause: cause, KubeletReason: reasonUnexpected}
}
