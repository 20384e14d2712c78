package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Hold is one revision of a hold. It is immutable.
type Hold struct {
	// Plan has only its serial and id once the hold has ended.
	*Plan
	Active bool
	// Done has, for the members that need no room kept any more, their pods' UIDs.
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

// Plan is what no revision of a hold changes.
type Plan struct {
	// Serial is the number that the store gives the hold.
	Serial int64
	ID     string
	// Doubtful is set when it was taken on a verdict of MAY_FAIL.
	Doubtful bool
	Members  []Member
	// KeepsDeclared is set when a member has a part of a pool or of a declared resource.
	KeepsDeclared bool
	// Earlier has the Identity of each pod that would pass for a member, but was bound before the hold was taken.
	Earlier map[string]bool
	byName  map[string]int
}

// Member is one pod of a hold.
type Member struct {
	Node string
	// Namespace is empty when the request gave none.
	Namespace, Name string
	Rank            int
	// ByName is set when a pod of its name, on its node, is it without a HoldRef.
	ByName bool
	// Pod has a UID only if it existed when the hold was taken.
	Pod *Pod
	// Rules is the pod's spec with its tolerations and node selectors. Members that are alike share one spec.
	Rules   *headroomv1.PodSpec
	Devices []HeldDevice
}

// HeldDevice is what was chosen of one device for a class or a claim.
type HeldDevice struct {
	Resource, Pool, ID string
	// Scope is empty unless several nodes reach it.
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
	// Index is -1 for a pod without an index label. Alias is then empty, and else its name without the random end.
	Index int
	Alias string
}

// Place is one member of an active hold.
type Place struct {
	*Plan
	Index int
	// DoneBy is the UID of the pod that no longer needs it, if it is done.
	DoneBy string
}

// Member returns the one that is promised.
func (p Place) Member() *Member { return &p.Members[p.Index] }

const (
	// FloorScope is the scope whose generation applies to every scope that has no generation of its own.
	FloorScope = "floor"
	// resourcePoolsScope is common to all ResourcePools, since two aggregators may know one pool by two names.
	resourcePoolsScope = "pools"
)

// NodeScope names a node as something that holds race for.
func NodeScope(node string) string { return "node/" + node }

// PoolScope is NodeScope for a device that several nodes reach. Parts go with their parent.
func PoolScope(d *class.Device) string {
	for d.Parent != nil {
		d = d.Parent
	}
	return "pool/" + d.Resource + "/" + d.Pool
}

// NewPlan takes the members for its own.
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

// NoteEarlier sets Earlier, from the nodes that the plan was made on and the bound pods that name the hold.
func (p *Plan) NoteEarlier(nodes Nodes, ticketed []*Pod) {
	p.Earlier = map[string]bool{}
	for _, pod := range ticketed {
		p.Earlier[pod.Identity()] = true
	}
	for _, pod := range UnwatchedPodsOf(nodes, p) {
		p.Earlier[pod.Identity()] = true
	}
	seen := map[string]bool{}
	for _, m := range p.Members {
		node := nodes.Get(m.Node)
		if seen[m.Node] || node == nil {
			continue
		}
		seen[m.Node] = true
		for _, pod := range slices.Concat(node.BoundPods, cmp.Or(node.Report, &Report{}).pods) {
			_, name, _ := strings.Cut(pod.Name, "/")
			_, named := p.byName[pod.Name]
			if _, bare := p.byName["/"+name]; named || bare || pod.HoldRef != nil && pod.HoldRef.Hold == p.ID {
				p.Earlier[pod.Identity()] = true
			}
		}
	}
}

// Scopes returns each once, in order.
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
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// Suits reports whether a pod could be the member at an index, wherever it is bound.
func (p *Plan) Suits(index int, pod *Pod) bool {
	m := &p.Members[index]
	namespace, name, _ := strings.Cut(pod.Name, "/")
	switch t := pod.HoldRef; {
	case m.Pod.UID != "":
		return m.Pod.Is(pod)
	case p.Earlier[pod.Identity()]:
		return false
	case t == nil || t.Hold != p.ID:
		return m.ByName && m.Name == name && cmp.Or(m.Namespace, "default") == namespace
	case m.Namespace != "" && m.Namespace != namespace:
		return false
	default:
		for _, key := range []string{namespace + "/" + name, "/" + name, namespace + "/" + t.Alias, "/" + t.Alias} {
			if named, found := p.byName[key]; found {
				return named == index
			}
		}
		return t.Index < 0 || t.Index == m.Rank
	}
}

// HoldsByName reports whether the plan has a member that was held under the pod's name, and that the pod could be.
func (p *Plan) HoldsByName(pod *Pod) bool {
	_, name, _ := strings.Cut(pod.Name, "/")
	for _, key := range []string{pod.Name, "/" + name} {
		i, named := p.byName[key]
		if named && p.Members[i].ByName && p.Suits(i, pod) {
			return true
		}
	}
	return false
}
