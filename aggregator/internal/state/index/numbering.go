package index

import (
	"iter"
	"strings"
	"sync"
)

// numbering gives each node its position in order of name. It is worked out when a question first needs it.
type numbering struct {
	once    sync.Once
	names   []string
	numbers map[string]int32
}

func (x *Index) numbered() *numbering {
	n := x.numbering
	n.once.Do(func() {
		// Copies of the names lie side by side in memory, which makes looking up thousands of them faster.
		n.names = x.rows.Keys()
		packed := strings.Join(n.names, "")
		n.numbers = make(map[string]int32, len(n.names))
		for number, name := range n.names {
			n.names[number] = packed[:len(name)]
			packed = packed[len(name):]
			n.numbers[n.names[number]] = int32(number)
		}
	})
	return n
}

// Names returns the name of each node, by its number. The caller must not change the list.
func (x *Index) Names() []string { return x.numbered().names }

// Number returns a node's number, or NoNumber if the index has no node of that name.
func (x *Index) Number(name string) int {
	number, found := x.numbered().numbers[name]
	if !found {
		return NoNumber
	}
	return int(number)
}

// Named returns the nodes that have some names. It skips a name that the index lacks.
func (x *Index) Named(names iter.Seq[string]) *NodeSet {
	set := x.EmptySet()
	for name := range names {
		number := x.Number(name)
		if number != NoNumber {
			set.Set(uint(number))
		}
	}
	return set
}

// rowsPerLookup is about how many rows can be read in order in the time that it takes to look one up.
const rowsPerLookup = 8

// RowsIn yields the rows of a set of nodes, in order of name. A row is valid until the next one is yielded.
// The caller may remove the node of the current row from the set.
func (x *Index) RowsIn(set *NodeSet) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		if int(set.Count())*rowsPerLookup >= x.Len() {
			for row := range x.Rows() {
				if set.Test(uint(row.Number)) && !yield(row) {
					return
				}
			}
			return
		}
		row := new(Row)
		for number := range set.EachSet() {
			*row = x.RowAt(int(number))
			if !yield(row) {
				return
			}
		}
	}
}
