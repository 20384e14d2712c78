package index

import "sync"

// inUseSet is listed when a question first needs it.
type inUseSet struct {
	once  sync.Once
	nodes *NodeSet
}

// InUse returns the nodes that have any pod but those of DaemonSets and static pods. The caller must not change the set.
// Two indexes return the same pointer only if they have the same set.
func (x *Index) InUse() *NodeSet {
	x.inUse.once.Do(func() {
		x.inUse.nodes = x.EmptySet()
		for row := range x.Rows() {
			x.inUse.nodes.SetTo(uint(row.Number), row.inUse)
		}
	})
	return x.inUse.nodes
}
