package model

import (
	"cmp"

	"github.com/headroom/headroom/aggregator/internal/model/class"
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

// Key returns the key of the member that the place is held for.
func (p Place) Key() MemberKey { return MemberKey{Serial: p.Serial, Index: p.Index} }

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
	// EndedByReport is set when only the node's report shows that the pod has ended. It is used only to write to the store.
	EndedByReport bool
	// Resumed is set when the pod was reported again after the grant had ended, until the store has recorded that.
	Resumed bool
}

// NewGrant returns what a pod on a node takes from a held place, or nil if Kubernetes keeps track of all of it.
// A pod on another node than the place's takes only from pools. nodeDevices is the devices of the place's node.
func NewGrant(place Place, pod *Pod, podNode string, nodeDevices, multiNodeDevices class.Inventory) *Grant {
	member := place.Member()
	var devices []HeldDevice
	for _, d := range member.Devices {
		declared := d.Siblings != nil || declares(nodeDevices, d.Resource) || declares(multiNodeDevices, d.Resource)
		if declared && (d.Scope != "" || podNode == member.Node) {
			devices = append(devices, d)
		}
	}
	if devices == nil {
		return nil
	}
	return &Grant{
		MemberKey: place.Key(),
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
