package model

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// Fate says whether a pod stays on its node, is leaving it, or has left it.
type Fate uint8

// These are the fates. A Rejected pod is one that its kubelet did not admit. Their numbers are those of the API's PodFate.
const (
	Active Fate = iota
	Terminating
	Ended
	Rejected
)

// Pod is a pod on a node, whether it comes from a report, the Kubernetes API, a file, a hold or history. It is immutable.
type Pod struct {
	// Name is NAMESPACE/NAME. UID is the UID that the kubelet uses for the pod, and is empty if unknown.
	Name, UID string
	// Workload is KIND/NAME, or empty.
	Workload  string
	Requests  []kubelet.Request
	HostPorts []HostPort
	// VGPUs is what the scheduler of HAMi or Volcano has given the pod.
	VGPUs []VGPU
	// HoldRef is nil unless the pod names a hold.
	HoldRef *HoldRef
	Fate    Fate
	// Pending is set until the pod is known to have been admitted.
	Pending bool
	// Held is set when the pod is not on the node yet, and only stands for a member of a hold.
	Held bool
	// Reported is set on a pod from the Kubernetes API once a report has listed that pod.
	Reported bool

	// The fields from Shape to endSeenAt are zero for a pod that is known only from a report.

	Shape         *kubelet.Pod
	Spec          EncodedSpec
	LabelRules    LabelRules
	Labels        map[string]string
	UnknownLabels []string
	AffinityTerms []AffinityTerm
	// VolumeClaims names the PersistentVolumeClaims that the pod mounts.
	VolumeClaims []string
	// GPUShare is nil unless the pod asks the KAI scheduler for part of a GPU.
	GPUShare   *GPUShare
	Disruption Disruption
	// StartedAt is in Unix seconds. It is 0 for a pod that has not started.
	StartedAt int64
	// NominatedNode is the node that the scheduler keeps for a pod that is not bound yet.
	NominatedNode  string
	TemplateDigest TemplateDigest
	Priority       int32
	// LabelsKnown is set when Labels has all of the pod's labels, apart from UnknownLabels.
	LabelsKnown bool
	// NotReady is set when the pod's status says that it is not ready.
	NotReady bool
	// tolerationPlugin is what the pod's tolerations show about the admission plugin ExtendedResourceToleration.
	tolerationPlugin PluginState
	// endSeenAt is when the aggregator saw that the pod had ended.
	endSeenAt time.Time

	// The remaining fields are set only for a pod of a report.

	// Grants is nil for a pod that is not Guaranteed and has been granted nothing.
	Grants *kubelet.PodGrants
	// ReportedRequests is the exporter's best figure. If that is an estimate, Requests is its lower bound.
	ReportedRequests []kubelet.Request
	// Slack is how much more than Requests the pod may request. Estimated is set when the exporter has no Pod object.
	Slack      []kubelet.Request
	Estimated  bool
	Guaranteed bool
	// OnlyInPodResources is set when neither a Pod object nor a cgroup shows that the pod lives.
	OnlyInPodResources bool
	// HugePagesKnown is set when the requests for huge pages are exact, although the other requests are estimates.
	HugePagesKnown bool
	// Drifts is set when the cgroup of a container allows other CPUs than the kubelet granted.
	Drifts bool
}

// SetRules copies from the pod's spec what the scheduler's rules read of other pods. The pod's Requests
// must be set already. Its errors begin with the field.
func (p *Pod) SetRules(spec *PodSpec) (err error) {
	p.LabelsKnown = true
	p.Labels = spec.Labels
	p.UnknownLabels = spec.UnknownLabels
	p.Priority = ptr.Deref(spec.Priority, 0)
	p.GPUShare = spec.GPUShare
	p.VGPUs = spec.VGPUs
	p.VolumeClaims = nil
	for _, volume := range spec.Volumes {
		if volume.ClaimName != "" {
			p.VolumeClaims = append(p.VolumeClaims, volume.ClaimName)
		}
	}
	p.tolerationPlugin = tolerationPluginOf(p, spec)
	p.AffinityTerms, err = AffinityTerms(spec)
	return err
}

// Namespace returns the namespace in the pod's name.
func (p *Pod) Namespace() string {
	namespace, _, _ := strings.Cut(p.Name, "/")
	return namespace
}

// Requested returns how much of a resource the pod requests.
func (p *Pod) Requested(resource string) int64 { return kubelet.AmountOf(resource, p.Requests) }

// Is reports whether two values describe the same pod. If either UID is unknown, only the names are compared.
func (p *Pod) Is(other *Pod) bool {
	return p.Name == other.Name && (p.UID == other.UID || p.UID == "" || other.UID == "")
}

// Pinned reports whether the pod has, or would be given, exclusive CPUs.
func (p *Pod) Pinned() bool {
	if p.Shape != nil && p.Shape.WholeCPUs() {
		return true
	}
	return slices.ContainsFunc(p.Grants.ByContainer(), func(c kubelet.ContainerGrants) bool { return !c.CPUs.IsEmpty() })
}

// HasEnded reports whether the kubelet no longer counts the pod.
func (p *Pod) HasEnded() bool { return p.Fate == Ended || p.Fate == Rejected }

// BelongsToNode reports whether the pod is a DaemonSet's or is static. Such a pod cannot move to another node.
func (p *Pod) BelongsToNode() bool {
	return strings.HasPrefix(p.Workload, "DaemonSet/") || strings.HasPrefix(p.Workload, "Node/")
}

// Budgets returns the disruption budgets that cover the pod. Every budget of its namespace may cover a pod whose labels are unknown.
func (p *Pod) Budgets(objects *kubeobject.Store) []*kubeobject.DisruptionBudget {
	var covering []*kubeobject.DisruptionBudget
	for budget := range kubeobject.List[*kubeobject.DisruptionBudget](objects, p.Namespace()) {
		if !p.LabelsKnown || budget.Selector.Matches(labels.Set(p.Labels)) {
			covering = append(covering, budget)
		}
	}
	return covering
}
