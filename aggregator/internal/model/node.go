// Package model holds the types that every layer of the aggregator shares: a node and
// its sources, a pod, a hold and a definition. Values are immutable once they are built.
package model

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// SampleLabel marks a node as made up, with the value "true".
const SampleLabel = "headroom.dev/sample"

// Object is what advice uses of a Node object.
type Object struct {
	UID                string
	Labels             map[string]string
	Taints             []corev1.Taint
	Cordoned, NotReady bool
	// Allocatable is empty when unknown.
	Allocatable    amount.Map
	KubeletVersion string
	// Switches is its network.SwitchesAnnotation.
	Switches string
	// Watched says that the node's Pods are all known too.
	Watched bool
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

// LabelsUnknown reports whether the node is a Kubernetes node whose labels no Node object has told.
func (n *Node) LabelsUnknown() bool { return !n.ObjectKnown && !n.Setting.NoKubelet }

// OnlyReported reports whether an exporter describes the node's kubelet, and no Node object describes the node.
func (n *Node) OnlyReported() bool {
	return n.NodeObject == nil && n.Kubelet != nil && !n.LastSeen.IsZero()
}

// StaleAt reports whether the node's exporter was last heard before a time.
func (n *Node) StaleAt(cutoff time.Time) bool {
	return !n.LastSeen.IsZero() && n.LastSeen.Before(cutoff)
}

// Facts is a node's sources merged. Where both tell a thing, the Kubernetes API is believed.
type Facts struct {
	Object
	// ObjectKnown is false when no Node object has told taints and labels.
	ObjectKnown bool
	Sample      bool
	// NameClash is set while more than one exporter reports under the node's name.
	NameClash bool
	// Kubelet is nil when nothing describes a kubelet. Approximate is set when it comes of NUMATotals.
	Kubelet     *kubelet.Node
	Approximate bool
	Setting     kubelet.Setting
	// Pods is every pod once, the held ones included. Unseen is set when there may be more.
	Pods            []*Pod
	MayHaveMorePods bool
	// MayHaveEnded counts the Residents that are known only from the PodResources list of a kubelet before 1.34. Such
	// a kubelet also lists pods that have ended.
	MayHaveEnded int
	// Takers has, for each of the node's Promises, the pod that has taken it up or nil.
	Takers []*Pod
	// Devices is the devices that are the node's alone.
	Devices class.Inventory
	Levels  class.Levels
	// KubeletSignature is equal for nodes whose resource managers decide alike, and StockKind for
	// like stocks. Without a Model, where their devices lie does not count.
	KubeletSignature, DeviceSignature unique.Handle[string]
	NUMAFree                          kubelet.NUMAFree

	deviceInventory
	// MultiNodeKept is what the node's holds and grants keep of the devices that several nodes reach.
	MultiNodeKept []KeptDevice
	fragmentation fragmentationInputs
	// emptied keeps the result of Emptied.
	emptied atomic.Pointer[Node]
}

// usableReport returns what the model is to come from, which may be empty.
func (s Sources) usableReport() (_ *Report, approximate bool, _ []kubelet.Doubt) {
	report := cmp.Or(s.Report, &Report{})
	if report.kubelet == nil && (s.NodeObject != nil || s.NUMATotals != nil) {
		// The node has a kubelet that no exporter sees.
		report = &Report{object: Object{Labels: report.object.Labels}, devices: slices.DeleteFunc(slices.Clone(report.devices), isHardware)}
		if s.NUMATotals != nil {
			return report, true, s.NUMATotals.fill(report, s)
		}
	}
	return report, false, nil
}

func merge(name string, s Sources, shelve func(reported class.Inventory) deviceInventory) *Facts {
	report, approximate, doubts := s.usableReport()
	f := &Facts{
		Object:          report.object,
		Kubelet:         report.kubelet,
		Approximate:     approximate,
		MayHaveMorePods: report.podsHidden,
		ObjectKnown:     s.NodeObject != nil || report.objectKnown,
		deviceInventory: shelve(report.devices),
		Setting:         kubelet.Setting{NoKubelet: report.kubelet == nil && s.NodeObject == nil, StateDoubts: doubts},
	}
	if o := s.NodeObject; o != nil {
		f.Object = *o
		f.KubeletVersion = cmp.Or(o.KubeletVersion, report.object.KubeletVersion)
		if len(o.Allocatable) == 0 {
			f.Allocatable = report.object.Allocatable
		}
		if s.Report != nil && !report.objectKnown {
			f.Labels = withLabels(report.object.Labels, o.Labels)
		}
	}
	if !f.ObjectKnown {
		f.Labels = withLabels(map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}, f.Labels)
	}
	if s.Report != nil && s.Report.isStandIn() {
		f.markNameClash()
	}
	f.Sample = f.Labels[SampleLabel] == "true"
	pods := f.count(s, report)
	f.Setting.Totals = f.totals()
	f.Setting.KubeletVersion = f.KubeletVersion
	f.Setting.MPSResources = f.mpsResources()
	pods.applyPendingChanges()
	f.KubeletSignature = unique.Make(f.Kubelet.Signature(f.Setting))
	f.NUMAFree = f.Kubelet.NUMAFree(f.Setting)
	pods.setDevices(s)
	return f
}

func isHardware(it class.Item) bool { return it.Address != "" }

func withLabels(base, over map[string]string) map[string]string {
	labels := make(map[string]string, len(base)+len(over))
	maps.Copy(labels, base)
	maps.Copy(labels, over)
	return labels
}
