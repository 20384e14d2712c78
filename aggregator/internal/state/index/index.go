// Package index keeps a fleet's nodes in the form that a pass over all of them
// reads, and finds sets of nodes by label, taint, condition and age of report.
// It also finds the pods that an affinity term selects, and the terms that select a pod.
// A Column keeps a result for each node, so that a repeated question costs only the nodes that have changed.
//
// An Index is immutable. An Editor makes the next one, which shares all that did not change.
package index

import (
	"cmp"
	"iter"
	"sync"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// rowDegree is low because a change copies one node of the tree on each level.
const rowDegree = 8

// Index is the nodes of a fleet at one moment. It is safe for concurrent use.
type Index struct {
	rows *btree.Map[string, *rowValues]
	// pods finds pods by their labels, affinity terms, workloads and claims.
	pods *btree.BTreeG[podEntry]
	// withUnknownLabels names the nodes that have a pod whose labels are not all known.
	withUnknownLabels *btree.Set[string]
	// byLastSeen has the nodes that exporters report, with the one that has been silent longest first.
	byLastSeen *btree.BTreeG[lastSeen]
	// copyMu is held to copy the trees, because copying a tree writes to it.
	copyMu sync.Mutex

	// numbering is shared with earlier indexes until a node comes or goes.
	numbering *numbering
	// labels is shared with earlier indexes until a node comes, goes or is relabelled.
	labels *labelSets
	// conditions is shared with earlier indexes until a node comes or goes, or its taints or conditions change.
	conditions *conditionSets
	// inUse is shared with earlier indexes until a node comes, goes, is first used or is emptied.
	inUse *inUseSet
	// journal is empty in an overlay.
	journal Journal
}

// New returns an index without nodes.
func New() *Index {
	return &Index{
		rows:              btree.NewMap[string, *rowValues](rowDegree),
		pods:              btree.NewBTreeGOptions(podEntry.before, btree.Options{Degree: podDegree, NoLocks: true}),
		withUnknownLabels: &btree.Set[string]{},
		inUse:             &inUseSet{},
		byLastSeen:        btree.NewBTreeGOptions(lastSeen.before, btree.Options{Degree: lastSeenDegree, NoLocks: true}),
		numbering:         &numbering{},
		labels:            &labelSets{},
		conditions:        &conditionSets{},
	}
}

// Len returns the number of nodes.
func (x *Index) Len() int { return x.rows.Len() }

// Get returns a node, or nil if the index has none of that name.
func (x *Index) Get(name string) *model.Node { return x.Row(name).Node }

// From yields the nodes from a name on, in order of name.
func (x *Index) From(name string) iter.Seq[*model.Node] {
	return func(yield func(*model.Node) bool) {
		x.rows.Ascend(name, func(_ string, values *rowValues) bool { return yield(values.Node) })
	}
}

// rowsPerBatch is how many rows are fetched from memory together.
const rowsPerBatch = 64

// Rows yields every node's row in order of name. A row is valid until the next one is yielded.
func (x *Index) Rows() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		batch := make([]Row, 0, min(rowsPerBatch, x.Len()))
		number := 0
		x.rows.Scan(func(name string, values *rowValues) bool {
			batch = append(batch, Row{Name: name, Number: number, rowValues: values})
			number++
			if len(batch) < rowsPerBatch && number < x.Len() {
				return true
			}
			prefetch(batch)
			for i := range batch {
				if !yield(&batch[i]) {
					return false
				}
			}
			batch = batch[:0]
			return true
		})
	}
}

// Row returns one node's row, without its number. The row's Node is nil if the index has no node of that name.
func (x *Index) Row(name string) Row {
	values, _ := x.rows.Get(name)
	return Row{Name: name, Number: NoNumber, rowValues: cmp.Or(values, noValues)}
}

// RowAt returns the row of the node of a number.
func (x *Index) RowAt(number int) Row {
	name, values, _ := x.rows.GetAt(number)
	return Row{Name: name, Number: number, rowValues: values}
}

// Journal returns the names of the nodes that changed on the way to this index.
func (x *Index) Journal() Journal { return x.journal }
