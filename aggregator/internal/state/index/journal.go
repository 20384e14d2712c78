package index

// maxJournal is how many changes a reader may lag by before it must read everything again.
const maxJournal = 1 << 14

// Journal lists the names of the objects that changed most recently. Changes are numbered
// from 1, and a reader keeps the number of the last one that it has seen.
// A copy of a journal stays as it was. The zero value is empty.
type Journal struct {
	// dropped counts the changes that came before those in names.
	dropped int64
	names   []string
}

// End returns the number of the last change, or 0 if there has been none.
func (j Journal) End() int64 { return j.dropped + int64(len(j.names)) }

// Add records a change. Only one of a journal's copies may be added to.
func (j *Journal) Add(name string) {
	if len(j.names) == maxJournal {
		j.dropped += maxJournal / 2
		j.names = append(make([]string, 0, maxJournal), j.names[maxJournal/2:]...)
	}
	j.names = append(j.names, name)
}

// Since returns the names of the changes after a number. It reports false if the journal does not have them all.
func (j Journal) Since(number int64) (names []string, complete bool) {
	if j.End() == 0 || number < j.dropped || number > j.End() {
		return nil, false
	}
	return j.names[number-j.dropped:], true
}
