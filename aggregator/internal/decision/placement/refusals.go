package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// namedNodes is how many nodes a rejection names.
const namedNodes = 5

// refusals groups the refusals that differ only in how much the node has. The order in which nodes
// are added makes no difference. The zero value is empty.
type refusals struct {
	byKind map[reason.Refusal]*refusalGroup
}

type refusalGroup struct {
	kind  reason.Refusal
	count int
	// closest is the few nodes that have the most. Of nodes that have the same, the first by name are kept.
	closest []refusingNode
	// firstNode is the group's first node by name, and position is the index of this refusal among that node's.
	firstNode string
	position  int
}

type refusingNode struct {
	name string
	have int64
	// cause has the node's own details. It is nil if the group's cause has none.
	cause reason.Cause
	// filled is set when the request has placed pods on the node. A nearest miss has less to suggest there.
	filled bool
}

func (a refusingNode) isCloserThan(b refusingNode) bool {
	if a.have != b.have {
		return a.have > b.have
	}
	if a.filled != b.filled {
		return b.filled
	}
	return a.name < b.name
}

// withoutNodeDetails returns what the refusals of one group have in common.
func withoutNodeDetails(refusal reason.Refusal) reason.Refusal {
	refusal.Have = 0
	refusal.Permanent = false
	if specific, isSpecific := refusal.Cause.(reason.NodeSpecific); isSpecific {
		refusal.Cause = specific.WithoutNodeDetails()
	}
	return refusal
}

func (r *refusals) groupOf(refusal reason.Refusal) *refusalGroup {
	kind := withoutNodeDetails(refusal)
	group := r.byKind[kind]
	if group == nil {
		group = &refusalGroup{kind: kind}
		if r.byKind == nil {
			r.byKind = map[reason.Refusal]*refusalGroup{}
		}
		r.byKind[kind] = group
	}
	return group
}

func (r *refusals) add(node string, filled bool, list ...reason.Refusal) {
	for position, refusal := range list {
		r.groupOf(refusal).add(refusingNode{name: node, have: refusal.Have, cause: refusal.Cause, filled: filled}, position)
	}
}

func (g *refusalGroup) add(node refusingNode, position int) {
	if g.count == 0 || node.name < g.firstNode {
		g.firstNode = node.name
		g.position = position
	}
	g.count++
	at := len(g.closest)
	for at > 0 && node.isCloserThan(g.closest[at-1]) {
		at--
	}
	if at < namedNodes {
		kept := g.closest[:min(len(g.closest), namedNodes-1)]
		g.closest = slices.Insert(kept, at, node)
	}
}

// wouldName reports whether a node could be one of those that the group names. It is for a group in which no amount is short.
func (g *refusalGroup) wouldName(node refusingNode) bool {
	return len(g.closest) < namedNodes || node.isCloserThan(g.closest[namedNodes-1]) || node.name < g.firstNode
}

// closest returns the closest nodes of every group, in order of name.
func (r *refusals) closest() []string {
	var nodes []string
	for _, group := range r.byKind {
		for _, node := range group.closest {
			nodes = append(nodes, node.name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

// rejections returns one rejection for each group, with the largest group first.
func (r *refusals) rejections() []Rejection {
	largestFirst := func(a, b *refusalGroup) int {
		return cmp.Or(b.count-a.count, cmp.Compare(a.firstNode, b.firstNode), a.position-b.position)
	}
	var rejections []Rejection
	for _, group := range slices.SortedFunc(maps.Values(r.byKind), largestFirst) {
		rejection := Rejection{Refusal: group.kind, NodeCount: group.count}
		rejection.Have = group.closest[0].have
		rejection.Cause = cmp.Or(group.closest[0].cause, rejection.Cause)
		for _, node := range group.closest {
			rejection.Nodes = append(rejection.Nodes, node.name)
		}
		rejections = append(rejections, rejection)
	}
	return rejections
}
