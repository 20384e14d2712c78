package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Hold is one revision of a hold. It is immutable.
type Hold struct {
	// Plan has only its Serial and ID once the hold has ended.
	*Plan
	Active bool
	// Done has the pod's UID for each member that no longer needs its place, by the member's index.
	Done map[int]string
	// Lost has the members whose nodes cannot take their pods, as last recorded.
	Lost map[int]LostPlace
}

// LostPlace says why a member's pod cannot go to its node. It is stored as JSON.
type LostPlace struct {
	Pod    string `json:"pod"`
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// Plan is the part of a hold that is the same in every revision.
type Plan struct {
	// Serial is the number that the store gives the hold.
	Serial int64
	ID     string
	// Doubtful is set when the hold was taken on a verdict of MAY_FAIL.
	Doubtful bool
	Members  []Member
	// KeepsDeclared is set when a member has a part of a pool or of a declared resource.
	KeepsDeclared bool
	// MayConflictAcrossNodes is set on a new plan that could conflict with a hold on other nodes, by affinity, volumes or a quota.
	MayConflictAcrossNodes bool
	// EarlierPods has the Identity of each pod that looks like a member, but was bound before the hold was taken.
	EarlierPods map[string]bool
	byName      map[string]int
}

// Member is one pod of a hold.
type Member struct {
	Node string
	// Namespace is empty when the request gave none.
	Namespace, Name string
	Rank            int
	// ByName is set when a pod with the member's name counts as the member on its node, even without a HoldRef.
	ByName bool
	// Pod has a UID only if the pod existed when the hold was taken.
	Pod *Pod
	// Rules is the pod's spec with its labels and scheduling rules. Members that are alike share one spec.
	Rules   *PodSpec
	Devices []HeldDevice
}

// HeldDevice is the part of one device that a hold chose for a class or a claim.
type HeldDevice struct {
	Resource, Pool, ID string
	// Scope is the PoolScope of a multi-node device. It is empty for a node's own device.
	Scope string
	class.Use
	Numbers []class.Span
	// Variant tells apart declarations with the same name and parent. The function Variant computes it.
	Variant string
	// Siblings has the names of the other resources that the device's pool and node declared when the hold was taken. A
	// name that appears later may be this resource's new name. Siblings is nil unless the device is a declared resource
	// or belongs to a ResourcePool.
	Siblings []string
	// InOtherPools has the names of the resources that other pools declared when the hold was taken. It is nil unless
	// the device belongs to a ResourcePool.
	InOtherPools []string
}

// HoldRef is how a pod names its place in a hold.
type HoldRef struct {
	Hold string
	// Index is the value of the pod's index label, or -1 if the pod has none.
	Index int
	// Alias is the pod's name without its random suffix. It is empty when Index is -1.
	Alias string
}

// Place is one member of an active hold.
type Place struct {
	*Plan
	Index int
	// DoneBy is the UID of the member's pod, once that pod no longer needs the place.
	DoneBy string
}

// Member returns the member that the place is held for.
func (p Place) Member() *Member { return &p.Members[p.Index] }

const (
	// FloorScope is the scope whose generation applies to every scope that has no generation of its own.
	FloorScope = "floor"
	// resourcePoolsScope is common to all ResourcePools, since two aggregators may know one pool by two names.
	resourcePoolsScope = "pools"
	// podRulesScope is common to the holds whose pods bear on other nodes than their own.
	podRulesScope = "pod-rules"
)

// NodeScope returns the scope of a node. Two holds conflict if they are taken at once and have a scope in common.
func NodeScope(node string) string { return "node/" + node }

// PoolScope returns the scope of a multi-node device. A part of a device has the scope of its parent.
func PoolScope(d *class.Device) string {
	for d.Parent != nil {
		d = d.Parent
	}
	return "pool/" + d.Resource + "/" + d.Pool
}

// NewPlan returns a plan that keeps the slice of members, so the caller must not change that slice afterwards.
func NewPlan(id string, doubtful bool, members []Member) *Plan {
	p := &Plan{ID: id, Doubtful: doubtful, Members: members, byName: make(map[string]int, len(members))}
	for i, m := range members {
		p.byName[m.Namespace+"/"+m.Name] = i
		if slices.ContainsFunc(m.Devices, func(d HeldDevice) bool { return d.Siblings != nil }) {
			p.KeepsDeclared = true
		}
	}
	return p
}

// SetEarlierPods sets EarlierPods, from the nodes that the plan was made on and the bound pods that name the hold.
func (p *Plan) SetEarlierPods(nodes Nodes, namingPods []*Pod) {
	p.EarlierPods = map[string]bool{}
	for _, pod := range namingPods {
		p.EarlierPods[pod.Identity()] = true
	}
	for _, pod := range UnwatchedPodsOf(nodes, p) {
		p.EarlierPods[pod.Identity()] = true
	}
	seen := map[string]bool{}
	for _, m := range p.Members {
		node := nodes.Get(m.Node)
		if seen[m.Node] || node == nil {
			continue
		}
		seen[m.Node] = true
		for _, pod := range slices.Concat(node.BoundPods, cmp.Or(node.Report, &Report{}).Pods) {
			_, name, _ := strings.Cut(pod.Name, "/")
			_, named := p.byName[pod.Name]
			_, namedWithoutNamespace := p.byName["/"+name]
			namesHold := pod.HoldRef != nil && pod.HoldRef.Hold == p.ID
			if named || namedWithoutNamespace || namesHold {
				p.EarlierPods[pod.Identity()] = true
			}
		}
	}
}

// Scopes returns the scopes of the plan's nodes and multi-node devices, sorted and without duplicates.
func (p *Plan) Scopes() (scopes []string) {
	for _, m := range p.Members {
		scopes = append(scopes, NodeScope(m.Node))
		for _, d := range m.Devices {
			if d.Scope != "" {
				scopes = append(scopes, d.Scope)
			}
			if d.Scope != "" && d.Siblings != nil {
				scopes = append(scopes, resourcePoolsScope)
			}
		}
	}
	if p.MayConflictAcrossNodes {
		scopes = append(scopes, podRulesScope)
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// MayBeMember reports whether a pod could be the member at an index, wherever it is bound.
func (p *Plan) MayBeMember(index int, pod *Pod) bool {
	member := &p.Members[index]
	if member.Pod.UID != "" {
		return member.Pod.Is(pod)
	}
	if p.EarlierPods[pod.Identity()] {
		return false
	}
	namespace, name, _ := strings.Cut(pod.Name, "/")
	ref := pod.HoldRef
	if ref == nil || ref.Hold != p.ID {
		sameName := member.Name == name && cmp.Or(member.Namespace, "default") == namespace
		return member.ByName && sameName
	}
	if member.Namespace != "" && member.Namespace != namespace {
		return false
	}
	for _, key := range []string{namespace + "/" + name, "/" + name, namespace + "/" + ref.Alias, "/" + ref.Alias} {
		if named, found := p.byName[key]; found {
			return named == index
		}
	}
	return ref.Index < 0 || ref.Index == member.Rank
}

// HoldsByName reports whether the plan has a member that was held under the pod's name, and that the pod could be.
func (p *Plan) HoldsByName(pod *Pod) bool {
	_, name, _ := strings.Cut(pod.Name, "/")
	for _, key := range []string{pod.Name, "/" + name} {
		i, named := p.byName[key]
		if named && p.Members[i].ByName && p.MayBeMember(i, pod) {
			return true
		}
	}
	return false
}
