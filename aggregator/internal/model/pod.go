package model

import (
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These values say whether a pod stays on its node, is leaving it, or has left it.
const (
	Staying     = headroomv1.PodFate_POD_FATE_UNSPECIFIED
	Terminating = headroomv1.PodFate_POD_FATE_TERMINATING
	Ended       = headroomv1.PodFate_POD_FATE_ENDED
	Rejected    = headroomv1.PodFate_POD_FATE_REJECTED
)

// Pod is a pod on a node. It is immutable.
type Pod struct {
	// Name is NAMESPACE/NAME. UID is the UID that the kubelet uses for the pod, and is empty if unknown.
	Name, UID string
	Requests  []kubelet.Request
	HostPorts []*headroomv1.HostPort
	// Shape, ResourceSpec and FullSpec are zero for a pod that is known only from a report.
	// ResourceSpec has only the pod's resources. FullSpec has its scheduling rules too.
	Shape                  *kubelet.Pod
	ResourceSpec, FullSpec EncodedSpec
	// Labels is nil for a pod that does not come from the Kubernetes API, and for a pod from history.
	Labels map[string]string
	// AntiAffinity is the pod's required anti-affinity.
	AntiAffinity []AntiAffinityTerm
	// tolerationPlugin is what the pod's tolerations show about the admission plugin ExtendedResourceToleration.
	tolerationPlugin PluginState
	// Workload is KIND/NAME, or empty.
	Workload string
	// Pending is set until the pod is known to have been admitted.
	Pending bool
	Fate    headroomv1.PodFate
	// Reported is set on a pod from the Kubernetes API once a report has listed that pod.
	Reported bool
	// HoldRef is nil unless the pod names a hold.
	HoldRef *HoldRef
	// Held is set when the pod is not on the node yet, and only stands for a member of a hold.
	Held bool
	// endSeenAt is when the aggregator saw that the pod had ended.
	endSeenAt time.Time

	// Slack is how much more than Requests the pod may request. Estimated is set when Requests is an estimate.
	Slack     []kubelet.Request
	Estimated bool
	// onlyInPodResources is set when neither a Pod object nor a cgroup shows that the pod lives.
	onlyInPodResources bool
	// hugePagesKnown is set when the requests for huge pages are exact, although the other requests are estimates.
	hugePagesKnown bool
	// hasGrants is set when a report shows the pod with exclusive CPUs, pinned memory or devices.
	// hasInitGrants is set when an init container has pinned memory. granted lists the grants by container.
	hasGrants, hasInitGrants bool
	granted                  []kubelet.GrantedKinds
}

// SetRules copies the labels and scheduling rules from the pod's spec in the Kubernetes API. The pod's Requests
// must be set already. Its errors begin with the field.
func (p *Pod) SetRules(spec *headroomv1.PodSpec) (err error) {
	p.FullSpec = EncodeSpec(spec)
	p.Labels = spec.GetLabels()
	p.tolerationPlugin = tolerationPluginOf(p, spec)
	p.AntiAffinity, err = AntiAffinityTerms(spec)
	return err
}

// Is reports whether two values describe the same pod. If either UID is unknown, only the names are compared.
func (p *Pod) Is(other *Pod) bool {
	return p.Name == other.Name && (p.UID == other.UID || p.UID == "" || other.UID == "")
}

// Pinned reports whether the pod has, or would be given, exclusive CPUs.
func (p *Pod) Pinned() bool {
	if p.Shape != nil && p.Shape.WholeCPUs() {
		return true
	}
	return slices.ContainsFunc(p.granted, func(kinds kubelet.GrantedKinds) bool { return kinds.CPUs })
}

// HasEnded reports whether the kubelet no longer counts the pod.
func (p *Pod) HasEnded() bool { return p.Fate == Ended || p.Fate == Rejected }
