package index

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
)

// FreeRow is what one node has free.
type FreeRow struct {
	fragment.NodeFree
	// Selectors says which of the table's selectors match the node.
	Selectors fragment.SelectorSet
	Summary
}

// FreeTable keeps what each node has free in one slice, and updates only the nodes that the journal names.
// It is not safe for concurrent use. The zero value is ready.
type FreeTable struct {
	// seen is the number of the last change that rows has, or 0 after an overlay.
	seen      int64
	selectors *model.Selectors
	positions map[string]int
	rows      []FreeRow
	supply    fragment.Supply
}

// Update makes the table follow an index. selectors may be nil.
func (t *FreeTable) Update(x *Index, selectors *model.Selectors) {
	if selectors != t.selectors || !t.applyChanges(x) {
		t.rebuild(x, selectors)
	}
	t.seen = x.journal.End()
}

// Rows returns the nodes in order of name, so that a row's position is its number. It is valid until the next Update.
func (t *FreeTable) Rows() []FreeRow { return t.rows }

// Supply returns the sum of what the nodes have free.
func (t *FreeTable) Supply() fragment.Supply { return t.supply }

// applyChanges reports false if the table must be rebuilt: the journal does not reach back far enough, or a node came or went.
func (t *FreeTable) applyChanges(x *Index) bool {
	changed, complete := x.journal.Since(t.seen)
	if !complete || t.seen == 0 || len(t.rows) != x.Len() {
		return false
	}
	for _, name := range changed {
		row := x.Row(name)
		position, had := t.positions[name]
		if had != (row.Node != nil) {
			return false
		}
		if had {
			old := &t.rows[position]
			t.supply.Add(&old.NodeFree, old.Selectors, -1)
			t.rows[position] = t.count(&row)
		}
	}
	return true
}

func (t *FreeTable) rebuild(x *Index, selectors *model.Selectors) {
	*t = FreeTable{
		selectors: selectors,
		positions: make(map[string]int, x.Len()),
		rows:      t.rows[:0],
	}
	for row := range x.Rows() {
		t.positions[row.Name] = len(t.rows)
		t.rows = append(t.rows, t.count(row))
	}
}

// count adds a node to the supply, and returns its row.
func (t *FreeTable) count(row *Row) FreeRow {
	free := FreeRow{
		NodeFree:  *row.Node.Free(),
		Selectors: t.selectors.Matching(row.Node.Facts),
		Summary:   row.Summary,
	}
	t.supply.Add(&free.NodeFree, free.Selectors, 1)
	return free
}
