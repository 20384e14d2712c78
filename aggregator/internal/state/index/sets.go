package index

import (
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// NodeSet has one bit for each node of an index. A node's bit is its Row.Number.
// Each method of Index that returns a set returns a new one, which the caller may change.
type NodeSet = bitset.BitSet

// EmptySet returns the empty set.
func (x *Index) EmptySet() *NodeSet { return bitset.New(uint(x.Len())) }

// All returns the set of all nodes.
func (x *Index) All() *NodeSet { return x.EmptySet().SetAll() }

// Condition is a fact about a node that a scheduling rule reads, other than a label or a taint.
type Condition int

// The conditions that the index has a set for.
const (
	Cordoned Condition = iota
	NotReady
	// NoKubelet is a Linux host that is not a Kubernetes node.
	NoKubelet
	// LabelsUnknown is a Kubernetes node whose labels no Node object has told.
	LabelsUnknown
	// OnlyReported is a Kubernetes node that an exporter reports and that has no Node object.
	OnlyReported
	// Watched is a node whose Node object comes from a watch.
	Watched
	// SharesCards is a node with cards that HAMi or Volcano shares, or with a resource that is an amount on a card.
	SharesCards
	conditionCount
)

func conditionsOf(node *model.Node) [conditionCount]bool {
	return [conditionCount]bool{
		Cordoned:      node.Cordoned,
		NotReady:      node.NotReady,
		NoKubelet:     node.Setting.NoKubelet,
		LabelsUnknown: node.LabelsUnknown(),
		OnlyReported:  node.OnlyReported(),
		Watched:       node.Watched,
		SharesCards:   len(node.VGPUCards)+len(node.CardAmounts) > 0,
	}
}

func sameConditions(a, b *model.Node) bool {
	return conditionsOf(a) == conditionsOf(b) && slices.EqualFunc(a.Taints, b.Taints, sameTaint)
}

func sameTaint(a, b corev1.Taint) bool { return withoutTime(a) == withoutTime(b) }

func withoutTime(taint corev1.Taint) corev1.Taint {
	taint.TimeAdded = nil
	return taint
}

// conditionSets has the nodes by condition and by taint. They are listed when a question first needs them.
type conditionSets struct {
	once        sync.Once
	byCondition [conditionCount]*NodeSet
	byTaint     map[corev1.Taint]Numbers
}

func (x *Index) conditionSets() *conditionSets {
	sets := x.conditions
	sets.once.Do(func() {
		sets.byTaint = map[corev1.Taint]Numbers{}
		for condition := range conditionCount {
			sets.byCondition[condition] = x.EmptySet()
		}
		for row := range x.Rows() {
			for condition, holds := range conditionsOf(row.Node) {
				sets.byCondition[condition].SetTo(uint(row.Number), holds)
			}
			for _, taint := range row.Node.Taints {
				key := withoutTime(taint)
				sets.byTaint[key] = append(sets.byTaint[key], uint32(row.Number))
			}
		}
	})
	return sets
}

// With returns the nodes that have a condition.
func (x *Index) With(condition Condition) *NodeSet {
	return x.conditionSets().byCondition[condition].Clone()
}

// WithTaint returns the nodes that have a taint that passes a test. The test runs once for each distinct taint.
func (x *Index) WithTaint(test func(corev1.Taint) bool) *NodeSet {
	set := x.EmptySet()
	for taint, list := range x.conditionSets().byTaint {
		if test(taint) {
			list.addTo(set)
		}
	}
	return set
}
