package fleet

import (
	"iter"
	"strings"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/admission"
)

// maxJournal is how many changes a Roster may lag by before it is made anew.
const maxJournal = 1 << 14

// journal is the names of the nodes that changed, from the fleet's change of a number on.
type journal struct {
	start int64
	names []string
}

func (j journal) end() int64 { return j.start + int64(len(j.names)) }

func (j *journal) add(name string) {
	if len(j.names) == maxJournal {
		j.start, j.names = j.end()-maxJournal/2, append(make([]string, 0, maxJournal), j.names[maxJournal/2:]...)
	}
	j.names = append(j.names, name)
}

// Entry is a node as a Roster has it.
type Entry struct {
	Brief
	Outline admission.Outline
}

func entryOf(row *Row) Entry {
	if row.Node == nil {
		return Entry{}
	}
	return Entry{row.Brief, row.Node.Outline}
}

// Roster finds thousands of nodes by name far faster than a View does, since it
// keeps them side by side and follows only what changed. The zero value is ready.
type Roster struct {
	mu      sync.Mutex
	at      int64
	places  map[string]int
	entries []Entry
}

// Named yields the index and the entry of each name, as a view has it. An entry is valid until the next. r may be nil.
func (r *Roster) Named(v View, names []string) iter.Seq2[int, *Entry] {
	return func(yield func(int, *Entry) bool) {
		kept := r != nil && r.mu.TryLock()
		if kept {
			defer r.mu.Unlock()
			kept = r.follow(v)
		}
		var own Entry
		for i, name := range names {
			entry := &own
			if !kept {
				own = entryOf(new(v.Row(name)))
			} else if at, known := r.places[name]; known {
				entry = &r.entries[at]
			}
			if !yield(i, entry) {
				return
			}
		}
	}
}

// follow reports whether the roster now has the view's nodes.
func (r *Roster) follow(v View) bool {
	switch {
	case v.journal.end() == 0 || v.journal.end() < r.at:
		return false
	case r.places == nil || r.at < v.journal.start || len(r.entries) > 2*v.Len():
		r.places, r.entries = make(map[string]int, v.Len()), make([]Entry, 0, v.Len())
		for row := range v.Rows() {
			r.set(row)
		}
	default:
		for _, name := range v.journal.names[r.at-v.journal.start:] {
			r.set(new(v.Row(name)))
		}
	}
	r.at = v.journal.end()
	return true
}

func (r *Roster) set(row *Row) {
	if at, known := r.places[row.Name]; known {
		r.entries[at] = entryOf(row)
		return
	}
	// Copies lie together in memory, as the names themselves do not.
	r.places[strings.Clone(row.Name)], r.entries = len(r.entries), append(r.entries, entryOf(row))
}
