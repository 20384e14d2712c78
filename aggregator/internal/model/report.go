package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These are the limits for one node.
const (
	MaxSnapshotBytes = 16 << 20
	MaxPods          = 2000
	MaxCPUs          = 4096
	MaxDevices       = 16384
	MaxNameBytes     = 253
	MaxNUMANodes     = 1024
	// MaxHostContainers is the limit for containers outside Kubernetes.
	MaxHostContainers = 4096
)

// Report is an exporter's snapshot of a node, parsed into the form that advice uses.
type Report struct {
	Name string
	// Encoded is the snapshot in protobuf. It takes a fraction of the decoded snapshot's memory,
	// and only a request about this one node needs the decoded snapshot.
	Encoded []byte
	// Wasteful is set when a container is misaligned, or has finished and keeps its grant.
	Wasteful bool

	// decoded is set only in a short-lived report.
	decoded     *headroomv1.NodeSnapshot
	kubelet     *kubelet.Node
	object      Object
	objectKnown bool
	pods        []*Pod
	podsHidden  bool
	// listsOnlyActivePods is the feature gate KubeletPodResourcesListUseActivePods, or nil if the kubelet's
	// configuration does not set it.
	listsOnlyActivePods *bool
	devices             class.Inventory
	summary             *headroomv1.NodeSummary
}

// CheckName returns an error for a node name that cannot be used in a route, a table or the store.
func CheckName(name string) error {
	isForbidden := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	if name == "" || len(name) > MaxNameBytes || strings.ContainsFunc(name, isForbidden) {
		return fmt.Errorf("node name %.60q must be 1 to %d bytes, without slashes or control characters", name, MaxNameBytes)
	}
	return nil
}

// NewReport parses a snapshot. It fails if the snapshot is malformed or exceeds a limit.
func NewReport(s *headroomv1.NodeSnapshot) (*Report, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	if err != nil {
		return nil, err
	}
	return ReportOf(s, encoded)
}

// ReportOf is NewReport for a caller that has the snapshot's encoding already, which saves half of the work.
// If encoded is nil, the report keeps the decoded snapshot, and must be short-lived.
func ReportOf(s *headroomv1.NodeSnapshot, encoded []byte) (_ *Report, err error) {
	if err := CheckName(s.GetName()); err != nil {
		return nil, err
	}
	r := &Report{Name: s.GetName(), Encoded: encoded, object: Object{Labels: s.GetLabels()}}
	if encoded == nil {
		r.decoded = s
	}
	r.summary, err = summarize(s)
	if err != nil {
		return nil, err
	}
	if err := checkLimits(s, len(r.Encoded)); err != nil {
		return nil, err
	}
	r.devices, err = reportedDevices(s)
	if err != nil {
		return nil, err
	}
	if s.GetKubelet() == nil {
		r.readHost()
		return r, nil
	}
	return r, r.readKubernetes(s)
}

// DecodeReport builds a report from the Encoded field of an earlier report.
func DecodeReport(encoded []byte) (*Report, error) {
	s, err := (&Report{Encoded: encoded}).Snapshot()
	if err != nil {
		return nil, err
	}
	return ReportOf(s, encoded)
}

// Snapshot decodes the report.
func (r *Report) Snapshot() (*headroomv1.NodeSnapshot, error) {
	if r.decoded != nil {
		return r.decoded, nil
	}
	s := &headroomv1.NodeSnapshot{}
	if err := proto.Unmarshal(r.Encoded, s); err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	return s, nil
}

func checkLimits(s *headroomv1.NodeSnapshot, bytes int) error {
	online, err := cpuset.Parse(s.GetMachine().GetOnlineCpus())
	if err != nil {
		return fmt.Errorf("machine.onlineCpus: %w", err)
	}
	checkLimit := func(count, limit int, what string) error {
		if count <= limit {
			return nil
		}
		return fmt.Errorf("%d %s are past the limit of %d for one node", count, what, limit)
	}
	return errors.Join(
		checkLimit(bytes, MaxSnapshotBytes, "bytes of snapshot"),
		checkLimit(online.Len(), MaxCPUs, "CPUs"),
		checkLimit(len(s.GetMachine().GetNumaNodes()), MaxNUMANodes, "NUMA nodes"),
		checkLimit(len(s.GetDevices()), MaxDevices, "devices"),
		checkLimit(len(s.GetPods()), MaxPods, "pods"),
		checkLimit(len(s.GetContainers()), MaxHostContainers, "containers outside Kubernetes"),
		checkLimit(len(s.GetMachine().GetCores()), MaxCPUs, "cores"),
	)
}

// readHost sets what is allocatable on a host without a kubelet. Only cpusets reserve anything on such a host.
func (r *Report) readHost() {
	if r.summary.GetNumaNodes() <= 0 {
		return
	}
	cpus := r.summary.GetCpus()["shared"] + r.summary.GetCpus()["unknown"]
	r.object.Allocatable = amount.Map{
		amount.Pods:   MaxPods,
		amount.CPU:    int64(cpus) * amount.PerCPU,
		amount.Memory: r.summary.GetMemoryBytes(),
	}
}

func (r *Report) readKubernetes(s *headroomv1.NodeSnapshot) (err error) {
	k := s.GetKubelet()
	scheduling := s.GetScheduling()
	r.kubelet, err = kubelet.New(s)
	if err != nil {
		return err
	}
	r.object.Allocatable, err = amount.Parse(k.GetAllocatable())
	if err != nil {
		return fmt.Errorf("kubelet.allocatable.%w", err)
	}
	r.object.KubeletVersion = k.GetVersion()
	r.podsHidden = !k.GetPodsKnown()
	r.objectKnown = scheduling != nil
	r.object.Cordoned = scheduling.GetCordoned()
	r.object.NotReady = scheduling.GetNotReady()
	r.object.Taints = Taints(scheduling)
	if on, set := k.GetPolicy().GetFeatureGates()["KubeletPodResourcesListUseActivePods"]; set {
		r.listsOnlyActivePods = &on
	}
	return r.readPods(s)
}

// Taints converts a node's taints to the Kubernetes type.
func Taints(scheduling *headroomv1.Scheduling) (taints []corev1.Taint) {
	for _, t := range scheduling.GetTaints() {
		taints = append(taints, corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())})
	}
	return taints
}

// Accounted returns the report's pods as NAMESPACE/NAME. whole is set if the list is complete and every pod is admitted.
func (r *Report) Accounted() (pods []string, whole bool) {
	for _, pod := range r.pods {
		pods = append(pods, pod.Name)
	}
	listComplete := r.kubelet != nil && !r.podsHidden
	anyPending := slices.ContainsFunc(r.pods, func(p *Pod) bool { return p.Pending })
	return pods, listComplete && !anyPending
}

// FailedSources returns the sources that the exporter could not read for this snapshot.
func (r *Report) FailedSources() []*headroomv1.Source {
	if len(r.summary.GetFailedSources()) == 0 {
		return nil
	}
	s, _ := r.Snapshot() // NewReport encoded it.
	return slices.DeleteFunc(s.GetSources(), func(source *headroomv1.Source) bool {
		return source.GetState() != headroomv1.SourceState_SOURCE_STATE_FAILED
	})
}
