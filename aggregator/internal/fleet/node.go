package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/class"
)

// SampleLabel marks a node as made up, with the value "true".
const SampleLabel = "headroom.dev/sample"

// Sources is what has been told about a node.
type Sources struct {
	Report *Report
	// Generation is the store's for the report, and 0 for a capture.
	Generation int64
	// LastSeen is zero unless an exporter sent the report.
	LastSeen   time.Time
	NodeObject *Object
	// NUMATotals stands in for a report that describes the kubelet.
	NUMATotals *NUMATotals
	// Pods is those that the Kubernetes API has bound to the node, in the order that it did.
	Pods     []*Pod
	Promises []Promise
	Grants   []*Grant
	// pooled is the devices that its ResourceSlices have.
	pooled class.Stock
	// deleted is when its Node was, unless it has come back.
	deleted time.Time
}

// Exists reports whether the sources make a member of the fleet.
func (s Sources) Exists() bool {
	return s.Report != nil || s.NodeObject != nil || s.NUMATotals != nil && !s.NUMATotals.Watched
}

func (s Sources) isEmpty() bool {
	return !s.Exists() && len(s.Pods)+len(s.pooled)+len(s.Promises)+len(s.Grants) == 0 && s.NUMATotals == nil && s.deleted.IsZero()
}

func (s Sources) stray() int {
	if s.Exists() {
		return 0
	}
	return min(1, len(s.pooled))
}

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
	// Model is nil when nothing describes a kubelet. Approximate is set when it comes of NUMATotals.
	Model       *admission.Node
	Approximate bool
	Setting     admission.Setting
	// Residents is every pod once, the held ones included. Unseen is set when there may be more.
	Residents []*Pod
	Unseen    bool
	// MayHaveEnded counts the Residents that are known only from the PodResources list of a kubelet before 1.34. Such
	// a kubelet also lists pods that have ended.
	MayHaveEnded int
	// Takers has, for each of the node's Promises, the pod that has taken it up or nil.
	Takers []*Pod
	// Stock is the devices that are the node's alone.
	Stock  class.Stock
	Levels class.Levels
	// Kind is equal for nodes whose resource managers decide alike, and StockKind for
	// like stocks. Without a Model, where their devices lie does not count.
	Kind, StockKind unique.Handle[string]
	Outline         admission.Outline

	shelf
	// farKept is what its promises keep of the devices that several nodes reach.
	farKept []kept
	gauged  gauged
	// emptied keeps the result of Emptied.
	emptied atomic.Pointer[Node]
}

// usableReport returns what the model is to come from, which may be empty.
func (s Sources) usableReport() (_ *Report, approximate bool, _ []admission.Doubt) {
	report := cmp.Or(s.Report, &Report{})
	if report.model == nil && (s.NodeObject != nil || s.NUMATotals != nil) {
		// The node has a kubelet that no exporter sees.
		report = &Report{object: Object{Labels: report.object.Labels}, stock: slices.DeleteFunc(slices.Clone(report.stock), isHardware)}
		if s.NUMATotals != nil {
			return report, true, s.NUMATotals.fill(report, s)
		}
	}
	return report, false, nil
}

func merge(name string, s Sources, shelve func(reported class.Stock) shelf) *Facts {
	report, approximate, doubts := s.usableReport()
	f := &Facts{
		Object: report.object, Model: report.model, Approximate: approximate, Unseen: report.podsHidden,
		ObjectKnown: s.NodeObject != nil || report.objectKnown, shelf: shelve(report.stock),
		Setting: admission.Setting{NoKubelet: report.model == nil && s.NodeObject == nil, Unsettled: doubts},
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
	f.Setting.KubeletVersion, f.Setting.Totals = f.KubeletVersion, f.totals()
	f.Setting.MPSResources = f.mpsResources()
	pods.unsettle()
	f.Kind, f.Outline = unique.Make(f.Model.Signature(f.Setting)), f.Model.Outline(f.Setting)
	pods.settleStock(s)
	return f
}

func isHardware(it class.Item) bool { return it.Address != "" }

func withLabels(base, over map[string]string) map[string]string {
	labels := make(map[string]string, len(base)+len(over))
	maps.Copy(labels, base)
	maps.Copy(labels, over)
	return labels
}

// with returns the node as it would be with other sources, and the same devices.
func (n *Node) with(s Sources, devices shelf) *Node {
	return &Node{Name: n.Name, Sources: s, Facts: merge(n.Name, s, func(class.Stock) shelf { return devices })}
}

// Vacating returns a function that gives the node as it would be once some of its Residents had ended.
func (n *Node) Vacating() func(gone []*Pod) *Node {
	sources := n.Sources
	if n.Report != nil {
		decoded := *n.Report
		decoded.decoded, _ = n.Report.Snapshot() // NewReport encoded it.
		sources.Report = &decoded
	}
	return func(gone []*Pod) *Node {
		s, devices := sources, n.shelf
		s.Pods = slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return slices.ContainsFunc(gone, p.Is) })
		for _, pod := range gone {
			ended := *pod
			ended.Fate, ended.Reported = Ended, true
			s.Pods = append(s.Pods, &ended)
		}
		devices.stock = devices.stock.Without(func(name string) bool {
			return slices.ContainsFunc(gone, func(p *Pod) bool { return p.Name == name })
		})
		return n.with(s, devices)
	}
}

// Before returns a fleet of the node alone, as it was before a pod came to it.
// It leaves out holds and DRA devices, which play no part in the kubelet's decision.
func (n *Node) Before(pod *Pod) View {
	s := n.Sources
	s.Promises, s.pooled = nil, nil
	s.Pods = slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return p.Name == pod.Name && p.UID == pod.UID })
	if n.Report != nil && slices.ContainsFunc(n.Report.pods, pod.Is) {
		undone := *pod
		undone.Fate = Rejected
		s.Pods = append(s.Pods, &undone)
	}
	var alone Fleet
	_ = alone.put(n.Name, s, true) // One node is within the limit.
	return alone.View()
}

// Expecting returns the node as it would be with more pods on their way to it.
func (n *Node) Expecting(pods []*Pod) *Node {
	s := n.Sources
	s.Pods = slices.Concat(s.Pods, pods)
	return n.with(s, n.shelf)
}
