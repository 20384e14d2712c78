package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/class"
)

// MemberKey names one member of one hold.
type MemberKey struct {
	Serial int64
	Index  int
}

// Compare orders by hold and then by member.
func (k MemberKey) Compare(other MemberKey) int {
	return cmp.Or(cmp.Compare(k.Serial, other.Serial), cmp.Compare(k.Index, other.Index))
}

// Key returns the key of the member that is promised.
func (p Promise) Key() MemberKey { return MemberKey{Serial: p.Serial, Index: p.Index} }

// Grant is the pools' amounts and declared resources that a pod has taken from
// its hold. No node reports who uses those, so the grant keeps them taken until
// the pod ends, whatever becomes of the hold. It is immutable.
type Grant struct {
	MemberKey
	// Node is the node of the member's place. PodNode differs if the pod was bound elsewhere.
	Node, PodNode string
	// Pod has only its name and UID.
	Pod     *Pod
	Devices []HeldDevice
	// Ended is set once the pod has ended. The devices are then free.
	Ended bool
	// EndedByReport is set, on the way to the store, when only its node's report shows that the pod has ended.
	EndedByReport bool
	// Resumed is set when the pod was reported again after the grant had ended, until the store has recorded that.
	Resumed bool
}

// GrantFor returns what a pod on a node takes from a promise, or nil if Kubernetes
// keeps track of all of it. A pod on another node than the promised one takes only from pools.
func (v View) GrantFor(p Promise, pod *Pod, podNode string) *Grant {
	member := p.Member()
	var nodeStock class.Stock
	if node := v.Get(member.Node); node != nil {
		nodeStock = node.Stock
	}
	var devices []HeldDevice
	for _, d := range member.Devices {
		declared := d.Siblings != nil || declares(nodeStock, d.Resource) || declares(v.Far, d.Resource)
		if declared && (d.Scope != "" || podNode == member.Node) {
			devices = append(devices, d)
		}
	}
	if devices == nil {
		return nil
	}
	return &Grant{
		MemberKey: p.Key(),
		Node:      member.Node,
		PodNode:   podNode,
		Pod:       &Pod{Name: pod.Name, UID: pod.UID},
		Devices:   devices,
	}
}

// Grant returns the grant of a member whose place is on this node, or nil.
func (s Sources) Grant(key MemberKey) *Grant {
	for _, g := range s.Grants {
		if g.MemberKey == key {
			return g
		}
	}
	return nil
}

// Grants returns the grants that have not ended.
func (f *Fleet) Grants() []*Grant {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.grants))
}

func (f *Fleet) setGrants(c Changes) {
	if f.grants == nil {
		f.grants = map[MemberKey]*Grant{}
	}
	if c.Whole {
		for key := range f.grants {
			f.removeGrant(key)
		}
		clear(f.endedGrants)
	}
	endedOn := map[string]bool{}
	for _, g := range c.Grants {
		f.setGrant(g)
		if g.Ended {
			endedOn[g.PodNode] = true
		}
	}
	for node := range endedOn {
		f.resumeGrants(node)
	}
}

func (f *Fleet) setGrant(g *Grant) {
	f.removeGrant(g.MemberKey)
	f.dropEnded(g.Pod.UID, func(ended endedGrant) bool { return ended.grant.MemberKey == g.MemberKey })
	if g.Ended {
		f.keepEnded(g)
		return
	}
	f.grants[g.MemberKey] = g
	s := f.sources[g.Node]
	s.Grants = append(slices.Clone(s.Grants), g)
	slices.SortFunc(s.Grants, func(a, b *Grant) int { return a.Compare(b.MemberKey) })
	_ = f.put(g.Node, s, true) // It adds no node, so it cannot fail.
}

func (f *Fleet) removeGrant(key MemberKey) {
	old := f.grants[key]
	if old == nil {
		return
	}
	delete(f.grants, key)
	s := f.sources[old.Node]
	s.Grants = slices.DeleteFunc(slices.Clone(s.Grants), func(g *Grant) bool { return g == old })
	_ = f.put(old.Node, s, true) // It adds no node, so it cannot fail.
}
