package index

import "slices"

// Column keeps one value for each node, and forgets a node's value when the node's facts change. A heartbeat changes no facts.
// It is not safe for concurrent use. The zero value is ready.
type Column[T any] struct {
	numbering *numbering
	// seen is the number of the last change in the journal that the column has followed, or 0 after an overlay.
	seen int64
	// known is the nodes that have a value. versions has the Row.version that each value was computed from.
	known    *NodeSet
	versions []uint64
	values   []T
}

// Fill gives a value to each of the wanted nodes, and calls compute only for those that lack a current one.
// If compute fails, the values so far are kept for the next call.
func (c *Column[T]) Fill(x *Index, wanted *NodeSet, compute func(*Row) (T, error)) error {
	c.forgetChanged(x)
	for row := range x.RowsIn(wanted.Difference(c.known)) {
		value, err := compute(row)
		if err != nil {
			return err
		}
		c.values[row.Number] = value
		c.versions[row.Number] = row.version
		c.known.Set(uint(row.Number))
	}
	return nil
}

// Values returns the values by node number. Only those that the last Fill wanted are current.
func (c *Column[T]) Values() []T { return c.values }

func (c *Column[T]) forgetChanged(x *Index) {
	changed, complete := x.journal.Since(c.seen)
	switch {
	case c.numbering != x.numbering:
		c.renumber(x)
	case complete && c.seen != 0:
		c.forgetIfChanged(x, x.Named(slices.Values(changed)))
	default:
		c.forgetIfChanged(x, c.known)
	}
	c.seen = x.journal.End()
}

func (c *Column[T]) forgetIfChanged(x *Index, nodes *NodeSet) {
	for row := range x.RowsIn(nodes.Intersection(c.known)) {
		if row.version != c.versions[row.Number] {
			c.known.Clear(uint(row.Number))
		}
	}
}

// renumber follows an index in which nodes have come or gone. It keeps the values of the nodes that have not changed.
func (c *Column[T]) renumber(x *Index) {
	old := *c
	*c = Column[T]{
		numbering: x.numbering,
		known:     x.EmptySet(),
		versions:  make([]uint64, x.Len()),
		values:    make([]T, x.Len()),
	}
	if old.known == nil {
		return
	}
	numberByVersion := make(map[uint64]uint, old.known.Count())
	for number := range old.known.EachSet() {
		numberByVersion[old.versions[number]] = number
	}
	for row := range x.Rows() {
		oldNumber, unchanged := numberByVersion[row.version]
		if unchanged {
			c.values[row.Number] = old.values[oldNumber]
			c.versions[row.Number] = row.version
			c.known.Set(uint(row.Number))
		}
	}
}
