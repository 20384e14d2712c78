// Package nodereport reads the NodeSnapshot that an exporter sends, checks it, and turns it into a model.Report.
package nodereport

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// New encodes and parses a snapshot. It fails if the snapshot is malformed or exceeds a limit.
func New(s *headroomv1.NodeSnapshot) (*model.Report, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	if err != nil {
		return nil, err
	}
	return Parse(s, encoded)
}

// Parse is New for a caller that has the snapshot's encoding already, which saves half of the work.
// encoded may be nil for a report whose Snapshot is never asked for.
func Parse(s *headroomv1.NodeSnapshot, encoded []byte) (_ *model.Report, err error) {
	if err := model.CheckName(s.GetName()); err != nil {
		return nil, err
	}
	r := &model.Report{
		Name:          s.GetName(),
		Encoded:       encoded,
		Object:        model.Object{Labels: s.GetLabels()},
		NUMANodes:     len(s.GetMachine().GetNumaNodes()),
		FailedSources: failedSources(s),
	}
	for _, node := range s.GetMachine().GetNumaNodes() {
		r.MemoryBytes += node.GetMemoryBytes()
	}
	r.CPUs, err = countCPUs(s.GetCpus())
	if err != nil {
		return nil, err
	}
	if err := checkLimits(s, len(encoded)); err != nil {
		return nil, err
	}
	r.Devices, err = reportedDevices(s)
	if err != nil {
		return nil, err
	}
	if s.GetKubelet() == nil {
		r.Object.Allocatable = hostAllocatable(r)
		return r, nil
	}
	return r, readKubernetes(r, s)
}

// Decode builds a report from the Encoded field of an earlier report.
func Decode(encoded []byte) (*model.Report, error) {
	s, err := Snapshot(&model.Report{Encoded: encoded})
	if err != nil {
		return nil, err
	}
	return Parse(s, encoded)
}

// Snapshot decodes the snapshot that a report was parsed from.
func Snapshot(r *model.Report) (*headroomv1.NodeSnapshot, error) {
	s := &headroomv1.NodeSnapshot{}
	if err := proto.Unmarshal(r.Encoded, s); err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	return s, nil
}

// NUMATotals builds a node's totals from a snapshot that was made up from a NodeResourceTopology. fingerprint may be nil.
func NUMATotals(s *headroomv1.NodeSnapshot, fingerprint *headroomv1.PodFingerprint) (*model.NUMATotals, error) {
	report, err := New(s)
	if err == nil && report.Kubelet == nil {
		err = errors.New("it describes no kubelet")
	}
	return &model.NUMATotals{
		Report:      report,
		Fingerprint: model.PodFingerprint{Value: fingerprint.GetValue(), Method: fingerprint.GetMethod()},
	}, err
}

func failedSources(s *headroomv1.NodeSnapshot) []model.FailedSource {
	var failed []model.FailedSource
	for _, source := range s.GetSources() {
		if source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED {
			failed = append(failed, model.FailedSource{Name: source.GetName(), Error: source.GetMessage()})
		}
	}
	return failed
}

func countCPUs(states *headroomv1.CpuStates) (model.CPUCounts, error) {
	var lists cpuLists
	counts := model.CPUCounts{
		Reserved:  lists.parse("cpus.reserved", states.GetReserved()).Len(),
		Exclusive: lists.parse("cpus.exclusive", states.GetExclusive()).Len(),
		Pooled:    lists.parse("cpus.pooled", states.GetPooled()).Len(),
		Shared:    lists.parse("cpus.shared", states.GetShared()).Len(),
		Unknown:   lists.parse("cpus.unknown", states.GetUnknown()).Len(),
	}
	return counts, lists.err
}

// cpuLists parses Linux CPU lists, and keeps the first error.
type cpuLists struct{ err error }

func (l *cpuLists) parse(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("%s: %w", field, err)
	}
	return cpus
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
		checkLimit(bytes, model.MaxSnapshotBytes, "bytes of snapshot"),
		checkLimit(online.Len(), model.MaxCPUs, "CPUs"),
		checkLimit(len(s.GetMachine().GetNumaNodes()), model.MaxNUMANodes, "NUMA nodes"),
		checkLimit(len(s.GetDevices()), model.MaxDevices, "devices"),
		checkLimit(len(s.GetPods()), model.MaxPods, "pods"),
		checkLimit(len(s.GetContainers()), model.MaxHostContainers, "containers outside Kubernetes"),
		checkLimit(len(s.GetMachine().GetCores()), model.MaxCPUs, "cores"),
	)
}

// hostAllocatable returns what is allocatable on a host without a kubelet. Only cpusets reserve anything on such a host.
func hostAllocatable(r *model.Report) amount.Map {
	if r.NUMANodes == 0 {
		return nil
	}
	return amount.Map{
		amount.Pods:   model.MaxPods,
		amount.CPU:    int64(r.CPUs.Shared+r.CPUs.Unknown) * amount.PerCPU,
		amount.Memory: r.MemoryBytes,
	}
}

func readKubernetes(r *model.Report, s *headroomv1.NodeSnapshot) error {
	description, err := describeKubelet(s)
	if err != nil {
		return err
	}
	r.Kubelet = kubelet.New(description)
	r.Object.Allocatable, err = amount.Parse(s.GetKubelet().GetAllocatable())
	if err != nil {
		return fmt.Errorf("kubelet.allocatable.%w", err)
	}
	r.Object.KubeletVersion = s.GetKubelet().GetVersion()
	r.PodsHidden = !s.GetKubelet().GetPodsKnown()
	scheduling := s.GetScheduling()
	r.ObjectKnown = scheduling != nil
	r.Object.Cordoned = scheduling.GetCordoned()
	r.Object.NotReady = scheduling.GetNotReady()
	r.Object.Taints = taintsOf(scheduling)
	r.Pods, err = readPods(s, r.PodsHidden)
	return err
}

// taintsOf converts a node's taints to the Kubernetes type.
func taintsOf(scheduling *headroomv1.Scheduling) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range scheduling.GetTaints() {
		taints = append(taints, corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())})
	}
	return taints
}
