package model

import (
	"slices"
	"time"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The fates of a pod.
const (
	Staying     = headroomv1.PodFate_POD_FATE_UNSPECIFIED
	Terminating = headroomv1.PodFate_POD_FATE_TERMINATING
	Ended       = headroomv1.PodFate_POD_FATE_ENDED
	Rejected    = headroomv1.PodFate_POD_FATE_REJECTED
)

// Pod is a pod on a node. It is immutable.
type Pod struct {
	// Name is NAMESPACE/NAME, and UID the kubelet's, where known.
	Name, UID string
	Requests  []kubelet.Request
	HostPorts []*headroomv1.HostPort
	// Shape, Demand and Whole, which has its rules too, are zero for a pod that only a report tells of.
	Shape                  *kubelet.Pod
	ResourceSpec, FullSpec EncodedSpec
	// Labels is nil for a pod that the Kubernetes API has not told of, and for one from history.
	Labels map[string]string
	// AntiAffinity is its required anti-affinity.
	AntiAffinity []AntiAffinityTerm
	// tolerationPlugin is what the pod's tolerations show about the admission plugin ExtendedResourceToleration.
	tolerationPlugin PluginState
	// Workload is KIND/NAME, or empty.
	Workload string
	// Pending is set until the pod is known to have been admitted.
	Pending bool
	Fate    headroomv1.PodFate
	// Reported is set once a report has listed a pod of the Kubernetes API.
	Reported bool
	// HoldRef is nil unless it names a hold.
	HoldRef *HoldRef
	// Held is set when it is only a hold's.
	Held bool
	// since is when it was seen to have ended.
	since time.Time

	// Slack is how much more than Requests it may ask, where those are estimates.
	Slack     []kubelet.Request
	Estimated bool
	// onlyListed is set when neither a Pod object nor a cgroup shows that the pod lives.
	onlyListed bool
	// pagesKnown is set when even an estimate has its huge pages right.
	pagesKnown bool
	// holds says that a report shows it with grants, and served which they are.
	holds, holdsForInit bool
	served              []kubelet.GrantedKinds
}

// EncodedSpec is what a pod asks for, kept once for all pods that ask alike.
type EncodedSpec struct {
	encoded unique.Handle[string]
	// rules is for the mix, and no part of Spec.
	rules LabelRules
}

// EncodeResources leaves out a spec's name, rules and claims.
func EncodeResources(s *headroomv1.PodSpec) EncodedSpec {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&headroomv1.PodSpec{ // Only text that is no UTF-8 could fail.
		InitContainers: withoutClaims(s.GetInitContainers()),
		Containers:     withoutClaims(s.GetContainers()),
		Requests:       s.GetRequests(),
		Limits:         s.GetLimits(),
		Overhead:       s.GetOverhead(),
	})
	return EncodedSpec{unique.Make(string(encoded)), labelRulesOf(s)}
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

// EncodeSpec returns a whole spec as a Demand. It leaves out only the name, labels, node, hold and count.
func EncodeSpec(s *headroomv1.PodSpec) EncodedSpec {
	whole := proto.CloneOf(s)
	whole.Name = ""
	whole.NodeName = ""
	whole.Hold = ""
	whole.Count = 0
	whole.Labels = nil
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(whole) // Only text that is no UTF-8 could fail.
	return EncodedSpec{encoded: unique.Make(string(encoded))}
}

func withoutClaims(containers []*headroomv1.ContainerSpec) []*headroomv1.ContainerSpec {
	containers = slices.Clone(containers)
	for i, c := range containers {
		if len(c.GetClaims()) > 0 {
			containers[i] = proto.CloneOf(c)
			containers[i].Claims = nil
		}
	}
	return containers
}

// Spec returns a copy that the caller may change.
func (d EncodedSpec) Spec() *headroomv1.PodSpec {
	spec := &headroomv1.PodSpec{}
	_ = proto.Unmarshal([]byte(d.encoded.Value()), spec) // DemandOf wrote it.
	return spec
}

// Is reports whether two are one pod, as far as can be told.
func (p *Pod) Is(other *Pod) bool {
	return p.Name == other.Name && (p.UID == other.UID || p.UID == "" || other.UID == "")
}

// Pinned reports whether it has, or would be given, exclusive CPUs.
func (p *Pod) Pinned() bool {
	return p.Shape != nil && p.Shape.WholeCPUs() || slices.ContainsFunc(p.served, func(s kubelet.GrantedKinds) bool { return s.CPUs })
}

// HasEnded reports whether its kubelet counts it no more.
func (p *Pod) HasEnded() bool { return p.Fate == Ended || p.Fate == Rejected }
