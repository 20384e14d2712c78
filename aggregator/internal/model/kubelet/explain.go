package kubelet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// Describe names the node's policies in a sentence.
func (n *Node) Describe() string {
	if n.layout == nil {
		return "The kubelet's policies cannot be modelled."
	}
	scope := "container"
	cpus := "none"
	memory := "None"
	if n.podScope {
		scope = "pod"
	}
	if n.cpu != nil {
		cpus = "static"
	}
	if n.memory != nil {
		memory = "Static"
	}
	return fmt.Sprintf("The kubelet has %s, Topology Manager policy %s in %s scope, CPU Manager %s and Memory Manager %s.",
		n.name(n.topology.Nodes), n.topology.Policy, scope, cpus, memory)
}

// explain adds a sentence to the steps that Options.Explain asks for.
func (state *managerState) explain(format string, args ...any) {
	state.steps = append(slices.Clip(state.steps), fmt.Sprintf(format, args...))
}

// name returns a set of NUMA nodes in words, such as "NUMA nodes 0-1".
func (n *Node) name(nodes numa.Mask) string {
	var ids []int
	for _, id := range n.IDs(nodes) {
		ids = append(ids, int(id))
	}
	if len(ids) == 1 {
		return fmt.Sprint("NUMA node ", ids[0])
	}
	return fmt.Sprint("NUMA nodes ", cpuset.Of(ids...))
}

func (a *admission) describeAlignment(state *managerState, c Container, demands []numa.Demand, admits bool) {
	who := "Container " + c.Name
	if a.node.podScope {
		who = "The pod"
	}
	if len(demands) == 0 {
		state.explain("%s states no demand to the Topology Manager.", who)
		return
	}
	sameNeeds := func(x, y numa.Demand) bool { return describeNeeds(x) == describeNeeds(y) }
	for _, demand := range slices.CompactFunc(slices.Clone(demands), sameNeeds) {
		for _, need := range demand.Needs {
			if need.Resource != "" {
				state.explain("%s needs %s, ideally %s. Free by NUMA node: %s.",
					who, amount.Phrase(need.Resource, need.Amount), onNodes(demand.PreferredWidth), a.freeByNode(state, need))
			}
		}
	}
	policy := a.node.topology.Policy
	switch {
	case !admits:
		state.explain("Policy %s finds no NUMA nodes that suit all of these.", policy)
	case state.affinity.Nodes == 0:
		// The policy gives the managers no affinity, so there is nothing to explain.
	case state.affinity.Preferred:
		state.explain("Policy %s chooses %s.", policy, a.node.name(state.affinity.Nodes))
	default:
		state.explain("Policy %s finds no ideal choice and settles for %s.", policy, a.node.name(state.affinity.Nodes))
	}
}

func (a *admission) freeByNode(state *managerState, need numa.Need) string {
	var parts []string
	for i, id := range a.node.ids {
		free := need.In(numa.One(i))
		if free == 0 && len(a.node.ids) > 8 {
			continue
		}
		part := fmt.Sprintf("%d has %s", id, amount.Short(need.Resource, free))
		if amount.IsMemory(need.Resource) && state.memory.Groups[i] != 0 {
			part += " (pinned only as " + a.node.name(state.memory.Groups[i]) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func (a *admission) describeGrant(state *managerState) {
	grant := state.currentGrant()
	parts := []string{"shared CPUs"}
	if !grant.CPUs.IsEmpty() {
		parts[0] = fmt.Sprintf("CPUs %s on %s", grant.CPUs, a.node.name(a.node.layout.NodesOf(grant.CPUs)))
	}
	if grant.MemoryNodes != 0 {
		parts = append(parts, "memory pinned to "+a.node.name(grant.MemoryNodes))
	}
	for _, granted := range grant.Devices {
		var ids []string
		for _, slot := range granted.Slots {
			ids = append(ids, slot.ID)
		}
		parts = append(parts, fmt.Sprintf("%s such as %s", granted.Resource, strings.Join(ids, ", ")))
	}
	state.explain("Container %s gets %s.", grant.Container, strings.Join(parts, "; "))
}

func (ps PossibleStates) describeTotals(p *Pod) (steps []string) {
	if ps.Totals == nil {
		return nil
	}
	for _, request := range p.requests {
		total, _ := ps.Totals.Find(request.Resource)
		left := amount.Short(request.Resource, max(0, total.Allocatable-total.Least))
		if total.Most != total.Least {
			left = "between " + amount.Short(request.Resource, max(0, total.Allocatable-total.Most)) + " and " + left
		}
		steps = append(steps, fmt.Sprintf("Totals: needs %s, with %s of %s left.",
			amount.Phrase(request.Resource, request.Amount), left, amount.Short(request.Resource, total.Allocatable)))
	}
	return steps
}
