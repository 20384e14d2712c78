package fleet

import "errors"

// ErrReplaced means that the database may lack commits that were read from it, as after a failover or a restore.
var ErrReplaced = errors.New("the database has been restarted, restored or replaced")

// DatabaseScope is a key among the generations whose value is not a generation. The value is the identity of the
// database that a view's holds were read from.
const DatabaseScope = "database"

// Cursor says how far the store has been read. The zero value asks for everything.
type Cursor struct {
	// Database is the identity of the database that was read.
	Database int64
	// Snapshot is the pg_current_snapshot() of the last reading. If it is empty, everything is read again.
	Snapshot string
}

// forgetStoredHolds drops the holds and generations of a database that has been
// replaced. The new database may give their ids and serials to other holds.
func (f *Fleet) forgetStoredHolds() {
	for _, old := range f.holds.Values() {
		f.setHold(&Hold{Plan: old.Plan})
	}
	f.generations.Clear()
}
