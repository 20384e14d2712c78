package index

import (
	"iter"
	"strings"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// Entry is a node as a NameLookup has it.
type Entry struct {
	Header
	// NUMAFree is copied from the node.
	NUMAFree kubelet.NUMAFree
}

func entryOf(row *Row) Entry {
	if row.Node == nil {
		return Entry{}
	}
	return Entry{Header: row.Header, NUMAFree: row.Node.NUMAFree}
}

// NameLookup finds thousands of nodes by name far faster than an Index does. It keeps the nodes
// in one slice, and updates only those that the journal names. The zero value is ready.
type NameLookup struct {
	mu sync.Mutex
	// seen is the number of the last change that entries has.
	seen      int64
	positions map[string]int
	entries   []Entry
}

// Named yields the position and the entry of each name, as an index has it. An entry is valid until the next is yielded.
// A nil lookup, and one that another caller is using, reads the index itself.
func (l *NameLookup) Named(x *Index, names []string) iter.Seq2[int, *Entry] {
	return func(yield func(int, *Entry) bool) {
		current := false
		if l != nil && l.mu.TryLock() {
			defer l.mu.Unlock()
			current = l.update(x)
		}
		var scratch Entry
		for i, name := range names {
			entry := &scratch
			if !current {
				scratch = entryOf(new(x.Row(name)))
			} else if position, known := l.positions[name]; known {
				entry = &l.entries[position]
			}
			if !yield(i, entry) {
				return
			}
		}
	}
}

// update reports whether the lookup now has the nodes of an index. It cannot follow an overlay, or go back to an older index.
func (l *NameLookup) update(x *Index) bool {
	if x.journal.End() == 0 || x.journal.End() < l.seen {
		return false
	}
	changed, complete := x.journal.Since(l.seen)
	mostlyDeleted := len(l.entries) > 2*x.Len()
	if l.positions == nil || !complete || mostlyDeleted {
		l.rebuild(x)
	} else {
		for _, name := range changed {
			l.set(new(x.Row(name)))
		}
	}
	l.seen = x.journal.End()
	return true
}

func (l *NameLookup) rebuild(x *Index) {
	l.positions = make(map[string]int, x.Len())
	l.entries = make([]Entry, 0, x.Len())
	for row := range x.Rows() {
		l.set(row)
	}
}

func (l *NameLookup) set(row *Row) {
	if position, known := l.positions[row.Name]; known {
		l.entries[position] = entryOf(row)
		return
	}
	// Copies of the names lie together in memory, which makes comparing them faster.
	l.positions[strings.Clone(row.Name)] = len(l.entries)
	l.entries = append(l.entries, entryOf(row))
}
