package kubelet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// explainMisalignment returns the simplest cause of the Topology Manager's refusal.
func (a *admission) explainMisalignment(state *managerState, demands []numa.Demand) Refusal {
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
	return Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_MISMATCH, Text: a.mismatch(demands)}
}

// explainShortage returns the refusal for a demand that all NUMA nodes together cannot meet.
func (a *admission) explainShortage(state *managerState, demand numa.Demand) Refusal {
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
	return Refusal{
		Cause:    headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED,
		Resource: need.Resource,
		Need:     need.Amount,
		Have:     located,
		Text:     "on NUMA nodes, and the free devices that name no NUMA node cannot be aligned",
	}
}

// mostAvailable returns the most that any width NUMA nodes offer for one of a demand's needs.
func (a *admission) mostAvailable(state *managerState, demand numa.Demand, need numa.Need, width int) int64 {
	if amount.IsMemory(need.Resource) {
		return a.node.memory.MostAvailable(state.memory, need.Resource, width)
	}
	return need.In(need.BestNodes(demand.Candidates, width))
}

// mismatch words the refusal for demands that can each be met, but not on the same NUMA nodes.
func (a *admission) mismatch(demands []numa.Demand) string {
	var phrases, widths []string
	besideInit := ""
	for _, demand := range demands {
		phrase := describeNeeds(demand)
		if !slices.Contains(phrases, phrase) {
			phrases = append(phrases, phrase)
			widths = append(widths, phrase+" "+onNodes(demand.PreferredWidth))
		}
		if slices.ContainsFunc(demand.Needs, func(n numa.Need) bool { return n.Resource == "" && n.Amount > 0 }) {
			besideInit = " beside what an init container was granted"
		}
	}
	if slices.ContainsFunc(demands, func(demand numa.Demand) bool { return demand.PreferredWidth != demands[0].PreferredWidth }) {
		return "needs " + strings.Join(widths, " but ") + ", and the policy puts all on the same NUMA nodes"
	}
	return fmt.Sprintf("needs %s together %s%s, and they are free only apart",
		strings.Join(phrases, " and "), onNodes(demands[0].PreferredWidth), besideInit)
}

// describeNeeds returns a demand's amounts in words, such as "4 CPUs".
func describeNeeds(demand numa.Demand) string {
	var phrases []string
	for _, need := range demand.Needs {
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

// exhausted returns the refusal for a resource of which the whole node has too little.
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

// explainPinningFailure returns the refusal for a container whose memory the Memory Manager could not pin.
func (a *admission) explainPinningFailure(state *managerState, c Container, cause error) *Refusal {
	manager := a.node.memory
	for _, request := range c.Memory {
		available := manager.MostAvailable(state.memory, request.Resource, numa.MaxNodes)
		if available >= request.Bytes {
			continue
		}
		r := exhausted(request.Resource, request.Bytes, available)
		if manager.Available(state.memory, request.Resource, manager.Nodes) >= request.Bytes {
			r.Cause = headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED
			r.Text = "on NUMA nodes that can be pinned together"
		}
		return &r
	}
	text := "its memory cannot be pinned: " + cause.Error()
	if errors.Is(cause, memory.ErrNoCapacity) {
		text = "its memory and huge pages are free only on different NUMA nodes"
	}
	return &Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING, Reason: reasonUnexpected, Text: text}
}
