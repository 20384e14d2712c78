package index

import "time"

// lastSeenDegree is low because each heartbeat copies two leaves of the tree.
const lastSeenDegree = 8

// lastSeen is when a node's exporter was last heard, in Unix nanoseconds.
type lastSeen struct {
	at   int64
	name string
}

func (a lastSeen) before(b lastSeen) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	return a.name < b.name
}

// Stale returns the nodes whose exporters were last heard before a time.
func (x *Index) Stale(cutoff time.Time) *NodeSet {
	return x.Named(func(yield func(string) bool) {
		x.byLastSeen.Scan(func(seen lastSeen) bool { return time.Unix(0, seen.at).Before(cutoff) && yield(seen.name) })
	})
}
