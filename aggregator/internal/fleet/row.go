package fleet

import (
	"iter"
	"time"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/class"
)

// Row is a copy of what a pass over the whole fleet reads of a node. Rows lie
// side by side, since on a large fleet following one pointer for each node
// takes longer than all the rest.
type Row struct {
	Name string
	Brief
	// StockKind is the node's.
	StockKind unique.Handle[string]

	// A count is -1 when the node has more than a row holds.
	totalCount, levelCount int8
	totals                 [6]admission.Total
	levels                 [4]class.Level
}

// Brief is the part of a Row that the extender reads too.
type Brief struct {
	Node *Node
	Kind unique.Handle[string]
	// Plain is set for a ready Kubernetes node that is neither tainted nor cordoned.
	Plain, HasObject, Sample bool
	// Modelled, Approximate and Reserved are as the node has them.
	Modelled, Approximate, Reserved bool
	// heard is LastSeen in Unix nanoseconds, or 0.
	heard int64
}

func rowOf(n *Node) Row {
	r := Row{Name: n.Name, StockKind: n.StockKind, levelCount: -1, Brief: Brief{
		Node: n, Kind: n.Kind, HasObject: n.NodeObject != nil, Sample: n.Sample,
		Plain:    len(n.Taints) == 0 && !n.Cordoned && !n.NotReady && !n.Setting.NoKubelet,
		Modelled: n.Model != nil, Approximate: n.Approximate, Reserved: n.Reserved(),
	}}
	if !n.LastSeen.IsZero() {
		r.heard = n.LastSeen.UnixNano()
	}
	if len(n.Levels) <= len(r.levels) {
		r.levelCount = int8(copy(r.levels[:], n.Levels))
	}
	for _, total := range n.Setting.Totals {
		switch {
		case total.Allocatable == 0:
		case int(r.totalCount) == len(r.totals):
			r.totalCount = -1
			return r
		default:
			// Names that nodes share stay in the processor's cache.
			total.Resource = unique.Make(total.Resource).Value()
			r.totals[r.totalCount] = total
			r.totalCount++
		}
	}
	return r
}

// Totals may leave out the resources of which the node has none.
func (r *Row) Totals() admission.Totals {
	if r.totalCount < 0 {
		return r.Node.Setting.Totals
	}
	return r.totals[:r.totalCount]
}

// Levels is the node's.
func (r *Row) Levels() class.Levels {
	if r.levelCount < 0 {
		return r.Node.Levels
	}
	return r.levels[:r.levelCount]
}

// Reported reports whether an exporter sent the node's report, and if so whether before a time.
func (r *Brief) Reported(cutoff time.Time) (reported, stale bool) {
	return r.heard != 0, r.heard != 0 && time.Unix(0, r.heard).Before(cutoff)
}

// Rows yields every node's row in order of name. A row is valid until the next.
func (v View) Rows() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		row := new(Row)
		v.nodes.Scan(func(_ string, own Row) bool {
			*row = own
			return yield(row)
		})
	}
}

// Row returns a node's row, whose Node is nil if the fleet has none of that name.
func (v View) Row(name string) Row {
	row, _ := v.nodes.Get(name)
	row.Name = name
	return row
}
