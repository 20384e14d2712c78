package placement

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// refusals groups the refusals that differ only in how much the node has. The zero value is empty.
type refusals struct {
	groups []*refusalGroup
	byKind map[kubelet.Refusal]*refusalGroup
}

type refusalGroup struct {
	kubelet.Refusal
	count int
	// closest is the few nodes that have the most. Of nodes that have the same, the first to refuse is kept.
	closest []refusingNode
}

type refusingNode struct {
	node string
	have int64
}

func (r *refusals) groupOf(kind kubelet.Refusal) *refusalGroup {
	kind.Have = 0
	kind.Permanent = false
	g := r.byKind[kind]
	if g == nil {
		g = &refusalGroup{Refusal: kind}
		if r.byKind == nil {
			r.byKind = map[kubelet.Refusal]*refusalGroup{}
		}
		r.byKind[kind] = g
		r.groups = append(r.groups, g)
	}
	return g
}

func (r *refusals) add(node string, list ...kubelet.Refusal) {
	for _, one := range list {
		r.groupOf(one).add(node, one.Have)
	}
}

func (g *refusalGroup) add(node string, have int64) {
	g.count++
	at := len(g.closest)
	for at > 0 && g.closest[at-1].have < have {
		at--
	}
	if at < namedNodes {
		g.closest = slices.Insert(g.closest[:min(len(g.closest), namedNodes-1)], at, refusingNode{node: node, have: have})
	}
}

// closest returns the closest nodes of every group, in order of name.
func (r *refusals) closest() (nodes []string) {
	for _, g := range r.groups {
		for _, m := range g.closest {
			nodes = append(nodes, m.node)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

// messages returns one rejection for each group, the largest group first. holder is the words for the node that has the most.
func (r *refusals) messages(holder string) (messages []*headroomv1.Rejection) {
	for _, g := range r.groups {
		best := g.Refusal
		best.Have = g.closest[0].have
		m := &headroomv1.Rejection{
			Cause:         g.Cause,
			KubeletReason: g.Reason,
			Resource:      g.Resource,
			NodeCount:     int32(g.count),
			Message:       best.Message(holder),
		}
		if g.Resource != "" {
			m.Needed = amount.Format(g.Resource, g.Need)
			m.Available = amount.Format(g.Resource, best.Have)
		}
		for _, member := range g.closest {
			m.Nodes = append(m.Nodes, member.node)
		}
		messages = append(messages, m)
	}
	slices.SortStableFunc(messages, func(a, b *headroomv1.Rejection) int { return cmp.Compare(b.GetNodeCount(), a.GetNodeCount()) })
	return messages
}
