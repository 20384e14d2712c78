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

func (w *world) say(format string, args ...any) {
	w.steps = append(slices.Clip(w.steps), fmt.Sprintf(format, args...))
}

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

func (t *trial) describeAlignment(w *world, c Container, demands []numa.Demand, admits bool) {
	who := "Container " + c.Name
	if t.node.podScope {
		who = "The pod"
	}
	if len(demands) == 0 {
		w.say("%s states no demand to the Topology Manager.", who)
		return
	}
	for _, d := range slices.CompactFunc(slices.Clone(demands), func(a, b numa.Demand) bool { return wanted(a) == wanted(b) }) {
		for _, need := range d.Needs {
			if need.Resource != "" {
				w.say("%s needs %s, ideally %s. Free by NUMA node: %s.",
					who, amount.Phrase(need.Resource, need.Amount), onNodes(d.Ideal), t.freeByNode(w, need))
			}
		}
	}
	switch policy := t.node.topology.Policy; {
	case !admits:
		w.say("Policy %s finds no NUMA nodes that suit all of these.", policy)
	case w.affinity.Nodes == 0:
	case w.affinity.Preferred:
		w.say("Policy %s chooses %s.", policy, t.node.name(w.affinity.Nodes))
	default:
		w.say("Policy %s finds no ideal choice and settles for %s.", policy, t.node.name(w.affinity.Nodes))
	}
}

func (t *trial) freeByNode(w *world, need numa.Need) string {
	var parts []string
	for i, id := range t.node.ids {
		free := need.In(numa.One(i))
		if free == 0 && len(t.node.ids) > 8 {
			continue
		}
		part := fmt.Sprintf("%d has %s", id, amount.Short(need.Resource, free))
		if amount.IsMemory(need.Resource) && w.memory.Groups[i] != 0 {
			part += " (pinned only as " + t.node.name(w.memory.Groups[i]) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func (t *trial) describeGrant(w *world) {
	g := w.current()
	parts := []string{"shared CPUs"}
	if !g.CPUs.IsEmpty() {
		parts[0] = fmt.Sprintf("CPUs %s on %s", g.CPUs, t.node.name(t.node.layout.NodesOf(g.CPUs)))
	}
	if g.MemoryNodes != 0 {
		parts = append(parts, "memory pinned to "+t.node.name(g.MemoryNodes))
	}
	for _, granted := range g.Devices {
		var ids []string
		for _, slot := range granted.Slots {
			ids = append(ids, slot.ID)
		}
		parts = append(parts, fmt.Sprintf("%s such as %s", granted.Resource, strings.Join(ids, ", ")))
	}
	w.say("Container %s gets %s.", g.Container, strings.Join(parts, "; "))
}

func (o PossibleStates) describeTotals(p *Pod) (steps []string) {
	if o.Totals == nil {
		return nil
	}
	for _, ask := range p.requests {
		total, _ := o.Totals.Find(ask.Resource)
		left := amount.Short(ask.Resource, max(0, total.Allocatable-total.Least))
		if total.Most != total.Least {
			left = "between " + amount.Short(ask.Resource, max(0, total.Allocatable-total.Most)) + " and " + left
		}
		steps = append(steps, fmt.Sprintf("Totals: needs %s, with %s of %s left.",
			amount.Phrase(ask.Resource, ask.Amount), left, amount.Short(ask.Resource, total.Allocatable)))
	}
	return steps
}
