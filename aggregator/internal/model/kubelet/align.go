package kubelet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// align is the Topology Manager's step, for one container or the whole pod.
func (t *trial) align(w *world, c Container) *Refusal {
	if t.node.topology.Policy == topology.None {
		return nil
	}
	demands := t.demands(w, c)
	affinity, admits := t.node.topology.Settle(demands, t.steps)
	w.affinity = affinity
	if t.Explain {
		t.describeAlignment(w, c, demands, admits)
	}
	if admits {
		return nil
	}
	r := t.misalignment(w, demands)
	r.Reason = ReasonTopology
	return &r
}

func (t *trial) demands(w *world, c Container) (demands []numa.Demand) {
	if c.CPUs > 0 && t.node.cpu != nil {
		demands = append(demands, t.node.cpu.Demand(w.cpus, c.CPUs, t.steps))
	}
	for _, ask := range c.Extended {
		if i := t.node.pool(ask.Resource); i >= 0 && t.pools[i].Located() {
			hidden := 0
			if w.guess&hiddenNear != 0 {
				hidden = t.node.hidden[ask.Resource]
			}
			demands = append(demands, t.pools[i].Demand(w.devices[i], int(ask.Amount), hidden, t.node.topology.Nodes, t.steps))
		}
	}
	if len(c.Memory) > 0 && c.OddMemory == "" && t.node.memory != nil {
		// Memory that fits nowhere states no demand, and fails when it is pinned.
		// Otherwise each type states the same one, and so weighs in a compromise.
		if d := t.node.memory.Demand(w.memory, c.Memory, t.steps); d.Possible() {
			demands = append(demands, slices.Repeat([]numa.Demand{d}, len(c.Memory))...)
		}
	}
	return demands
}

// misalignment finds the plainest cause of the Topology Manager's refusal.
func (t *trial) misalignment(w *world, demands []numa.Demand) Refusal {
	for _, d := range demands {
		if !d.Possible() {
			return t.impossible(w, d)
		}
	}
	for _, d := range demands {
		width := d.Ideal
		if t.node.topology.Policy == topology.SingleNUMA {
			width = 1
		}
		for _, need := range d.Needs {
			if have := t.largestRoom(w, d, need, width); need.Resource != "" && have < need.Amount {
				return Refusal{
					Cause:    headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED,
					Resource: need.Resource,
					Need:     need.Amount,
					Have:     have,
					Text:     onNodes(width),
				}
			}
		}
	}
	return Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_MISMATCH, Text: t.mismatch(demands)}
}

// impossible returns the refusal for a demand that all NUMA nodes together cannot meet.
func (t *trial) impossible(w *world, d numa.Demand) Refusal {
	need := d.Needs[0]
	located := need.In(d.Among)
	pool := t.node.pool(need.Resource)
	if pool < 0 {
		return exhausted(need.Resource, need.Amount, located)
	}
	free := int64(t.pools[pool].Room(w.devices[pool]))
	if free < need.Amount {
		return exhausted(need.Resource, need.Amount, free)
	}
	return Refusal{
		Cause:    headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED,
		Resource: need.Resource,
		Need:     need.Amount,
		Have:     located,
		Text:     "on NUMA nodes, and the free devices that name no NUMA node cannot be aligned",
	}
}

func (t *trial) largestRoom(w *world, d numa.Demand, need numa.Need, width int) int64 {
	if amount.IsMemory(need.Resource) {
		return t.node.memory.LargestRoom(w.memory, need.Resource, width)
	}
	return need.In(need.Richest(d.Among, width))
}

func (t *trial) mismatch(demands []numa.Demand) string {
	var wants, widths []string
	tied := ""
	for _, d := range demands {
		want := wanted(d)
		if !slices.Contains(wants, want) {
			wants = append(wants, want)
			widths = append(widths, want+" "+onNodes(d.Ideal))
		}
		if slices.ContainsFunc(d.Needs, func(n numa.Need) bool { return n.Resource == "" && n.Amount > 0 }) {
			tied = " beside what an init container was granted"
		}
	}
	if slices.ContainsFunc(demands, func(d numa.Demand) bool { return d.Ideal != demands[0].Ideal }) {
		return "needs " + strings.Join(widths, " but ") + ", and the policy puts all on the same NUMA nodes"
	}
	return fmt.Sprintf("needs %s together %s%s, and they are free only apart", strings.Join(wants, " and "), onNodes(demands[0].Ideal), tied)
}

// wanted names a demand's amounts.
func wanted(d numa.Demand) string {
	var phrases []string
	for _, need := range d.Needs {
		if need.Resource != "" {
			phrases = append(phrases, amount.Phrase(need.Resource, need.Amount))
		}
	}
	return strings.Join(phrases, " and ")
}

func onNodes(width int) string {
	if width == 1 {
		return "on one NUMA node"
	}
	return fmt.Sprintf("on %d NUMA nodes", width)
}

func exhausted(resource string, need, have int64) Refusal {
	text := "free and healthy"
	switch {
	case resource == amount.CPU:
		text = "for exclusive use"
	case amount.IsMemory(resource):
		text = "that can be pinned"
	}
	return Refusal{
		Cause:    headroomv1.RejectionCause_REJECTION_CAUSE_EXHAUSTED,
		Reason:   reasonUnexpected,
		Resource: resource,
		Need:     need,
		Have:     have,
		Text:     text,
	}
}
