package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// SampleLabel marks a node as made up, with the value "true".
const SampleLabel = "headroom.dev/sample"

// Sources is what has been told about a node. It has a Report, an Object or both.
type Sources struct {
	Report *Report
	// Generation is the store's for the report, and 0 for a capture.
	Generation int64
	// LastSeen is zero unless an exporter sent the report.
	LastSeen   time.Time
	NodeObject *Object
	// Pods is those that the Kubernetes API has bound to the node.
	Pods []*Pod
	// pooled is the devices that its ResourceSlices have.
	pooled class.Stock
}

func (s Sources) exists() bool { return s.Report != nil || s.NodeObject != nil }

func (s Sources) stray() int {
	if s.exists() {
		return 0
	}
	return min(1, len(s.pooled))
}

// Object is what advice uses of a Node object.
type Object struct {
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

// Pod is a pod on a node.
type Pod struct {
	// Name is NAMESPACE/NAME, and UID the kubelet's, where known.
	Name, UID string
	Requests  []admission.Ask
	// Slack is how much more than Requests it may ask, where those are estimates.
	Slack     []admission.Ask
	Estimated bool
	// pagesKnown is set when even an estimate has its huge pages right.
	pagesKnown bool
	// Pending is set until the pod is known to have been admitted.
	Pending bool
	// holds says that a report shows it with grants, and served which they are.
	holds     bool
	served    []admission.Served
	HostPorts []*headroomv1.HostPort
	// Shape is nil for a pod that only a report tells of.
	Shape *admission.Pod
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
	// Model is nil when no report describes a kubelet.
	Model   *admission.Node
	Setting admission.Setting
	// Residents is every pod once. Unseen is set when there may be more.
	Residents []*Pod
	Unseen    bool
	// Stock is the devices that are the node's alone.
	Stock    class.Stock
	Levels   class.Levels
	reported class.Stock
	// Kind is equal for nodes whose resource managers decide alike, and StockKind for
	// like stocks. Without a Model, where their devices lie does not count.
	Kind, StockKind unique.Handle[string]
}

func merge(name string, s Sources) *Facts {
	f := &Facts{Residents: s.Pods, ObjectKnown: s.NodeObject != nil}
	report := s.Report
	if report != nil && report.model == nil && s.NodeObject != nil {
		// The node has a kubelet that its exporter cannot see.
		report = &Report{object: Object{Labels: report.object.Labels}, stock: slices.DeleteFunc(slices.Clone(report.stock), isHardware)}
	}
	if report != nil {
		f.Object, f.Model, f.Unseen = report.object, report.model, report.podsHidden
		f.ObjectKnown, f.reported = f.ObjectKnown || report.objectKnown, report.stock
		f.Setting.NoKubelet = report.model == nil && s.NodeObject == nil
		f.addReported(report.pods, s.NodeObject != nil && s.NodeObject.Watched)
	}
	if o := s.NodeObject; o != nil {
		reported := f.Object
		f.Object = *o
		f.KubeletVersion = cmp.Or(o.KubeletVersion, reported.KubeletVersion)
		if len(o.Allocatable) == 0 {
			f.Allocatable = reported.Allocatable
		}
		if report != nil && !report.objectKnown {
			f.Labels = withLabels(reported.Labels, o.Labels)
		}
	}
	if !f.ObjectKnown {
		f.Labels = withLabels(map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}, f.Labels)
	}
	f.Sample = f.Labels[SampleLabel] == "true"
	f.Setting.KubeletVersion, f.Setting.Totals = f.KubeletVersion, f.totals()
	f.Kind = unique.Make(f.Model.Signature(f.Setting))
	return f
}

func isHardware(it class.Item) bool { return it.Address != "" }

func withLabels(base, over map[string]string) map[string]string {
	labels := make(map[string]string, len(base)+len(over))
	maps.Copy(labels, base)
	maps.Copy(labels, over)
	return labels
}

// addReported adds the reported pods that the API lacks, and doubts the model
// while the two disagree on a pod that the resource managers serve.
func (f *Facts) addReported(reported []*Pod, watched bool) {
	bound := f.Residents
	unreported := make(map[string]*Pod, len(bound))
	for _, pod := range bound {
		unreported[pod.Name] = pod
	}
	f.Residents = slices.Clip(bound)
	var disputes []string
	for _, pod := range reported {
		same := unreported[pod.Name]
		if pod.Pending || same != nil && same.Pending && f.Model.Owes(same.Shape, pod.served) {
			disputes = append(disputes, "the kubelet is still deciding on pod "+pod.Name)
		}
		if same != nil && (same.UID == pod.UID || same.UID == "" || pod.UID == "") {
			delete(unreported, pod.Name)
			continue
		}
		// A file may list only some pods, so it cannot dispute a capture's own Pod objects.
		if watched || len(bound) > 0 && pod.Estimated {
			doubted := *pod
			doubted.Requests, doubted.Slack = nil, slices.Concat(pod.Requests, pod.Slack)
			if pod = &doubted; pod.holds {
				disputes = append(disputes, "pod "+pod.Name+" is in the node's report but not in the Kubernetes API, so it may have gone")
			}
		}
		f.Residents = append(f.Residents, pod)
	}
	for name, pod := range unreported {
		if f.Model != nil && f.Model.Grants(pod.Shape) {
			disputes = append(disputes, "pod "+name+" is bound to the node but is not in its report yet")
		}
	}
	if len(disputes) > 0 {
		f.Setting.Unsettled = []admission.Doubt{{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, Message: slices.Min(disputes)}}
	}
}

func (f *Facts) totals() admission.Totals {
	least, most := amount.Map{}, amount.Map{}
	for _, pod := range f.Residents {
		for _, ask := range pod.Requests {
			least[ask.Resource] += ask.Amount
		}
		for _, ask := range slices.Concat(pod.Requests, pod.Slack) {
			most[ask.Resource] = min(amount.Max, most[ask.Resource]+ask.Amount)
		}
	}
	for resource := range f.Allocatable {
		if f.Unseen || slices.ContainsFunc(f.Residents, func(p *Pod) bool { return f.hides(p, resource) }) {
			most[resource] = amount.Max
		}
	}
	return admission.NewTotals(f.Allocatable, least, most)
}

// hides reports whether a pod may request a resource with no trace on its node.
func (f *Facts) hides(p *Pod, resource string) bool {
	switch {
	case !p.Estimated, resource == amount.Pods, resource == amount.CPU, resource == amount.Memory:
		return false
	case amount.IsMemory(resource):
		return !p.pagesKnown
	}
	return f.Model == nil || !f.Model.Offers(resource)
}

// Vacating returns a function that gives the node as it would be without some
// of its Residents.
func (n *Node) Vacating() (func(gone []*Pod) *Node, error) {
	var snapshot *headroomv1.NodeSnapshot
	if n.Report != nil {
		var err error
		if snapshot, err = n.Report.Snapshot(); err != nil {
			return nil, err
		}
	}
	return func(gone []*Pod) *Node {
		isGone := func(name string) bool { return slices.ContainsFunc(gone, func(p *Pod) bool { return p.Name == name }) }
		s := n.Sources
		s.Pods = slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return isGone(p.Name) })
		if s.Report != nil {
			s.Report = s.Report.without(snapshot, isGone)
		}
		facts := merge(n.Name, s)
		facts.setStock(n.Stock.Without(isGone))
		return &Node{Name: n.Name, Sources: s, Facts: facts}
	}, nil
}
