// Package model holds the types that every layer of the aggregator shares: a node and
// its sources, a pod, a hold and a definition. Values are immutable once they are built.
package model

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// SampleLabel has the value "true" on a node of the sample fleet, which is not a real machine.
const SampleLabel = "headroom.dev/sample"

// Object has the fields of a Kubernetes Node object that advice uses.
type Object struct {
	UID                string
	Labels             map[string]string
	Taints             []corev1.Taint
	Cordoned, NotReady bool
	// Allocatable is empty when unknown.
	Allocatable    amount.Map
	KubeletVersion string
	// UnhealthyDevices has, for each extended resource, its capacity less its allocatable. It has no zeros.
	UnhealthyDevices amount.Map
	// DeclaredFeatures is the Node's status.declaredFeatures.
	DeclaredFeatures []string
	VGPUCards        []VGPUCard
	// Switches is the value of the annotation network.SwitchesAnnotation.
	Switches string
	// ProtectedBy is the annotation that asks that the node not be drained, as KEY=VALUE. It is empty if the node has none.
	ProtectedBy string
	// Watched is set when all of the node's Pod objects are known too.
	Watched bool
}

// AddUnhealthy records a resource's capacity less its allocatable. Only an extended resource has devices, since the
// kubelet reserves some of every other.
func (o *Object) AddUnhealthy(resource string, count int64) {
	if count > 0 && amount.IsExtended(resource) {
		o.UnhealthyDevices = mergeMaps(o.UnhealthyDevices, amount.Map{resource: min(count, amount.Max)})
	}
}

// Node is one member of the fleet.
type Node struct {
	Name string
	Sources
	*Facts
}

// Nodes is the nodes of a fleet at one moment.
type Nodes interface {
	// Get returns a node, or nil if the fleet has none of that name.
	Get(name string) *Node
	// From yields the nodes from a name on, in order of name.
	From(name string) iter.Seq[*Node]
}

// NewNode merges the sources of a node. knowsPool reports whether any ResourceSlice of a DRA pool is known.
func NewNode(name string, s Sources, catalog *class.Catalog, knowsPool func(PoolName) bool) *Node {
	facts := merge(name, s, func(reported class.Inventory) deviceInventory {
		return mergeDevices(s.SliceDevices, reported, catalog, knowsPool)
	})
	return &Node{Name: name, Sources: s, Facts: facts}
}

// LabelsUnknown reports whether the node is a Kubernetes node whose Node object, and so whose labels, are unknown.
func (n *Node) LabelsUnknown() bool { return !n.ObjectKnown && !n.Setting.NoKubelet }

// OnlyReported reports whether an exporter describes the node's kubelet, and no Node object describes the node.
func (n *Node) OnlyReported() bool {
	return n.NodeObject == nil && n.Kubelet != nil && !n.LastSeen.IsZero()
}

// IsAssumedEmpty reports whether the node is known only from a file of Nodes that came with none of its pods.
func (n *Node) IsAssumedEmpty() bool {
	return n.Kubelet == nil && !n.Setting.NoKubelet && len(n.Pods) == 0 && !n.Watched
}

// StaleAt reports whether the node's exporter was last heard before a time.
func (n *Node) StaleAt(cutoff time.Time) bool {
	return !n.LastSeen.IsZero() && n.LastSeen.Before(cutoff)
}

// KubeletPolicy returns how the node's kubelet is configured. The result is zero if that is unknown.
func (n *Node) KubeletPolicy() kubelet.Policy {
	if n.Kubelet == nil || n.Kubelet.Policy() == nil {
		return kubelet.Policy{}
	}
	return *n.Kubelet.Policy()
}
