package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the steps that Options.Explain asks for.

// maxListedNUMANodes is the most NUMA nodes for which a step also lists those that have nothing free.
const maxListedNUMANodes = 8

// PolicyStep returns the step that names the node's policies.
func (n *Node) PolicyStep() reason.Step {
	if n.layout == nil {
		return reason.PoliciesUnmodelled{}
	}
	return reason.Policies{
		NUMANodes:      n.ids,
		TopologyPolicy: string(n.topology.Policy),
		PodScope:       n.podScope,
		StaticCPUs:     n.cpu != nil,
		StaticMemory:   n.memory != nil,
	}
}

func (state *managerState) addStep(step reason.Step) {
	state.steps = append(slices.Clip(state.steps), step)
}

func (a *admission) explainAlignment(state *managerState, c Container, demands []numa.Demand, admits bool) {
	if len(demands) == 0 {
		state.addStep(reason.NoDemand{Container: c.Name})
		return
	}
	sameNeeds := func(x, y numa.Demand) bool { return amountsOf(x) == amountsOf(y) }
	for _, demand := range slices.CompactFunc(slices.Clone(demands), sameNeeds) {
		for _, need := range demand.Needs {
			if need.Resource == "" {
				continue
			}
			state.addStep(reason.Demand{
				Container:      c.Name,
				Need:           reason.Amount{Resource: need.Resource, Amount: need.Amount},
				IdealNUMANodes: demand.PreferredWidth,
				Free:           a.freeByNUMANode(state, need),
			})
		}
	}
	policy := string(a.node.topology.Policy)
	switch {
	case !admits:
		state.addStep(reason.Affinity{TopologyPolicy: policy})
	case state.affinity.Nodes != 0:
		chosen := a.node.IDs(state.affinity.Nodes)
		state.addStep(reason.Affinity{TopologyPolicy: policy, NUMANodes: chosen, Preferred: state.affinity.Preferred})
	}
}

func (a *admission) freeByNUMANode(state *managerState, need numa.Need) []reason.FreeOnNUMANode {
	var list []reason.FreeOnNUMANode
	for i, id := range a.node.ids {
		free := reason.FreeOnNUMANode{ID: id, Amount: need.In(numa.One(i))}
		if free.Amount == 0 && len(a.node.ids) > maxListedNUMANodes {
			continue
		}
		if amount.IsMemory(need.Resource) {
			free.PinnedAs = a.node.IDs(state.memory.Groups[i])
		}
		list = append(list, free)
	}
	return list
}

func (a *admission) explainGrant(state *managerState) {
	grant := state.currentGrant()
	step := reason.Granted{
		Container:       grant.Container,
		CPUs:            grant.CPUs,
		CPUNUMANodes:    a.node.IDs(a.node.layout.NodesOf(grant.CPUs)),
		MemoryNUMANodes: a.node.IDs(grant.MemoryNodes),
	}
	for _, granted := range grant.Devices {
		devices := reason.GrantedDevices{Resource: granted.Resource}
		for _, slot := range granted.Slots {
			devices.IDs = append(devices.IDs, slot.ID)
		}
		step.Devices = append(step.Devices, devices)
	}
	state.addStep(step)
}

func (ps PossibleStates) explainTotals(p *Pod) []reason.Step {
	if ps.Totals == nil {
		return nil
	}
	var steps []reason.Step
	for _, request := range p.requests {
		total, _ := ps.Totals.Find(request.Resource)
		steps = append(steps, reason.TotalLeft{
			Need:        reason.Amount(request),
			Estimated:   total.Most != total.Least,
			LeastLeft:   max(0, total.Allocatable-total.Most),
			MostLeft:    max(0, total.Allocatable-total.Least),
			Allocatable: total.Allocatable,
		})
	}
	return steps
}
