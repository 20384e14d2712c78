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

// The limits of one node.
const (
	MaxSnapshotBytes = 16 << 20
	MaxPods          = 2000
	MaxCPUs          = 4096
	MaxDevices       = 16384
	MaxNameBytes     = 253
	MaxNUMANodes     = 1024
	// MaxHostContainers bounds those outside Kubernetes.
	MaxHostContainers = 4096
)

// Report is a snapshot made ready for advice.
type Report struct {
	Name string
	// Encoded is the snapshot in protobuf. It takes a fraction of
	// the decoded one's memory, and only a request about this one node needs that.
	Encoded []byte
	// Wasteful is set when a container is misaligned, or has finished and keeps its grant.
	Wasteful bool

	// decoded is set only in a short-lived one.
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

// CheckName refuses what cannot name a node in a route, a table or the store.
func CheckName(name string) error {
	unfit := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	if name == "" || len(name) > MaxNameBytes || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("node name %.60q must be 1 to %d bytes, without slashes or control characters", name, MaxNameBytes)
	}
	return nil
}

// NewReport fails on a snapshot that is malformed or past a limit.
func NewReport(s *headroomv1.NodeSnapshot) (*Report, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	if err != nil {
		return nil, err
	}
	return ReportOf(s, encoded)
}

// ReportOf is NewReport for a snapshot whose encoding is at hand, which spares
// half of the work. Given none, the report keeps the snapshot itself, and must be short-lived.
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

// DecodeReport is NewReport for a Report's Encoded.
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
	past := func(count, limit int, what string) error {
		if count <= limit {
			return nil
		}
		return fmt.Errorf("%d %s are past the limit of %d for one node", count, what, limit)
	}
	return errors.Join(
		past(bytes, MaxSnapshotBytes, "bytes of snapshot"),
		past(online.Len(), MaxCPUs, "CPUs"),
		past(len(s.GetMachine().GetNumaNodes()), MaxNUMANodes, "NUMA nodes"),
		past(len(s.GetDevices()), MaxDevices, "devices"),
		past(len(s.GetPods()), MaxPods, "pods"),
		past(len(s.GetContainers()), MaxHostContainers, "containers outside Kubernetes"),
		past(len(s.GetMachine().GetCores()), MaxCPUs, "cores"),
	)
}

// readHost offers what no cpuset has set aside, since nothing else is accounted.
func (r *Report) readHost() {
	if r.summary.GetNumaNodes() > 0 {
		cpus := r.summary.GetCpus()["shared"] + r.summary.GetCpus()["unknown"]
		r.object.Allocatable = amount.Map{amount.Pods: MaxPods, amount.CPU: int64(cpus) * amount.PerCPU, amount.Memory: r.summary.GetMemoryBytes()}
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
	// One piece of memory for all pods, and one for their names, spares the garbage collector most of a fleet's objects.
	pods := make([]Pod, len(s.GetPods()))
	size := 0
	for _, p := range s.GetPods() {
		size += len(p.GetNamespace()) + 1 + len(p.GetName()) + len(p.GetUid())
	}
	var names strings.Builder
	names.Grow(size)
	keep := func(parts ...string) string {
		start := names.Len()
		for _, part := range parts {
			names.WriteString(part)
		}
		return names.String()[start:]
	}
	r.pods = slices.Grow(r.pods, len(pods))
	for i, p := range s.GetPods() {
		pods[i], err = r.reportedPod(p)
		if err != nil {
			return fmt.Errorf("pods[%d].requests.%w", i, err)
		}
		pods[i].Name, pods[i].UID = keep(p.GetNamespace(), "/", p.GetName()), keep(p.GetUid())
		r.pods = append(r.pods, &pods[i])
	}
	return nil
}

// Taints converts a node's.
func Taints(scheduling *headroomv1.Scheduling) (taints []corev1.Taint) {
	for _, t := range scheduling.GetTaints() {
		taints = append(taints, corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())})
	}
	return taints
}

func podName(p *headroomv1.Pod) string { return p.GetNamespace() + "/" + p.GetName() }

var requestLists internTable[[]kubelet.Request]

func requestsOf(requests amount.Map) []kubelet.Request {
	return slices.Clip(kubelet.NewPod(nil, requests, false).Requests())
}

// reportedPod leaves out the names, and counts nothing as certain for a pod that may have gone.
func (r *Report) reportedPod(p *headroomv1.Pod) (pod Pod, _ error) {
	asks, err := requestLists.of(p.GetRequests(), func(texts map[string]string) ([]kubelet.Request, error) {
		requests, err := amount.Parse(texts)
		return requestsOf(requests), err
	})
	if err != nil {
		return pod, err
	}
	pod = Pod{HostPorts: p.GetHostPorts(), Estimated: p.GetRequestBounds() != nil}
	pod.Pending = p.GetAdmitting()
	pod.holds = p.GetExclusiveCpus() != "" || len(p.GetMemory()) > 0
	pod.HoldRef = reportedHoldRef(p)
	pod.onlyListed = pod.Estimated && !hasCgroup(p)
	for _, c := range p.GetContainers() {
		served := kubelet.GrantedKinds{
			Container: c.GetName(),
			CPUs:      c.GetGrantedCpus() != "",
			Memory:    len(c.GetMemory()) > 0,
			Devices:   len(c.GetDevices()) > 0,
		}
		if served.CPUs || served.Memory || served.Devices {
			pod.served = append(pod.served, served)
			pod.holds = true
		}
		r.Wasteful = r.Wasteful || c.GetFinished() || c.GetMisaligned()
		pod.holdsForInit = pod.holdsForInit || served.Memory && c.GetKind() == headroomv1.ContainerKind_CONTAINER_KIND_INIT
	}
	if b := p.GetRequestBounds(); b != nil {
		requests := amount.Map{}
		for _, ask := range asks[1:] {
			requests[ask.Resource] = ask.Amount
		}
		bound := func(resource string, least int64, most *int64) {
			requests[resource] = min(max(0, least), amount.Max)
			slack := int64(amount.Max)
			if most != nil {
				slack = min(max(0, *most-least), slack)
			}
			pod.Slack = append(pod.Slack, kubelet.Request{Resource: resource, Amount: slack})
		}
		bound(amount.CPU, b.GetMinMillicpus(), b.MaxMillicpus)
		bound(amount.Memory, b.GetMinMemoryBytes(), b.MaxMemoryBytes)
		asks = requestsOf(requests)
		pinned := len(p.GetMemory()) > 0 || slices.ContainsFunc(p.GetContainers(), func(c *headroomv1.Container) bool { return len(c.GetMemory()) > 0 })
		// Huge pages come only with a request for CPU or memory.
		pod.pagesKnown = pinned || p.GetQosClass() == string(corev1.PodQOSBestEffort)
	}
	if !r.podsHidden {
		pod.Requests = asks
	}
	return pod, nil
}

// hasCgroup reports whether the exporter found the cgroup of a pod that has no Pod object.
// Only a cgroup gives an upper bound on such a pod's requests.
func hasCgroup(p *headroomv1.Pod) bool {
	if p.GetRequestBounds().MaxMillicpus != nil {
		return true
	}
	return slices.ContainsFunc(p.GetContainers(), func(c *headroomv1.Container) bool { return c.EnforcedCpus != nil })
}

// mayListEndedPods reports whether PodResources may go on listing a pod that has
// finished or was rejected, as it does before Kubernetes 1.34.
func (r *Report) mayListEndedPods(kubeletVersion string) bool {
	if r.listsOnlyActivePods != nil {
		return !*r.listsOnlyActivePods
	}
	return kubelet.MinorVersion(kubeletVersion) < 34
}

// Accounted returns its pods as NAMESPACE/NAME, and whether they are all known and have all that they were due.
func (r *Report) Accounted() (pods []string, whole bool) {
	for _, pod := range r.pods {
		pods = append(pods, pod.Name)
	}
	return pods, r.kubelet != nil && !r.podsHidden && !slices.ContainsFunc(r.pods, func(p *Pod) bool { return p.Pending })
}

// FailedSources returns those of the snapshot.
func (r *Report) FailedSources() []*headroomv1.Source {
	if len(r.summary.GetFailedSources()) == 0 {
		return nil
	}
	s, _ := r.Snapshot() // NewReport encoded it.
	return slices.DeleteFunc(s.GetSources(), func(source *headroomv1.Source) bool {
		return source.GetState() != headroomv1.SourceState_SOURCE_STATE_FAILED
	})
}
