package message

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// parseNodeTypes returns a report for each type of node that a request describes or has a capture of.
func parseNodeTypes(request *headroomv1.PlanPurchaseRequest) ([]*model.Report, error) {
	var snapshots []*headroomv1.NodeSnapshot
	for i, file := range request.GetNodeTypeFiles() {
		types, err := manifest.NodeTypes(file.GetContent(), cmp.Or(file.GetName(), fmt.Sprintf("nodeTypeFiles[%d]", i)))
		if err != nil {
			return nil, err
		}
		for _, nodeType := range types {
			snapshots = append(snapshots, snapshotOfType(nodeType))
		}
	}
	for _, capture := range request.GetCaptures() {
		snapshots = append(snapshots, proto.CloneOf(capture))
	}
	var reports []*model.Report
	for _, snapshot := range snapshots {
		// A price list, and the growth of running work, know a type by this label.
		snapshot.Labels = labels.Merge(labels.Set{corev1.LabelInstanceTypeStable: snapshot.GetName()}, snapshot.GetLabels())
		snapshot.Name = strings.ReplaceAll(strings.ToLower(snapshot.GetName()), "_", "-")
		report, err := nodereport.New(snapshot)
		if err != nil {
			return nil, fmt.Errorf("the node type %.63q: %w", snapshot.GetName(), err)
		}
		if slices.ContainsFunc(reports, func(other *model.Report) bool { return other.Name == report.Name }) {
			return nil, fmt.Errorf("two node types have the name %s", report.Name)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// snapshotOfType returns what an exporter would report from an empty node of a type.
func snapshotOfType(nodeType manifest.NodeType) *headroomv1.NodeSnapshot {
	spec := nodeType.Spec
	numaNodes := int(spec.GetNumaNodes())
	machine := sample.Machine{
		Labels:         labels.Merge(labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}, spec.GetLabels()),
		NUMANodes:      numaNodes,
		SingleThreaded: spec.GetThreadsPerCore() == 1,
		Cores:          int(spec.GetCpus()/spec.GetThreadsPerCore()) / numaNodes,
		MemoryGiB:      int(nodeType.MemoryBytes>>30) / numaNodes,
		TopologyPolicy: spec.GetTopologyManagerPolicy(),
	}
	snapshot := machine.Snapshot(nodeType.Name)
	snapshot.Kubelet.Policy.MemoryManagerPolicy = "None"
	if spec.GetTopologyManagerPolicy() == "none" {
		snapshot.Kubelet.Policy.CpuManagerPolicy = "none"
	}
	for _, taint := range nodeType.Taints {
		snapshot.Scheduling.Taints = append(snapshot.Scheduling.Taints, &headroomv1.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	counts := map[string]int32{}
	for _, devices := range spec.GetDevices() {
		for i := range devices.GetCount() {
			id := fmt.Sprint("device", len(snapshot.GetDevices()))
			numaNode := []int32{i * spec.GetNumaNodes() / devices.GetCount()}
			snapshot.Devices = append(snapshot.Devices, &headroomv1.Device{
				Resource:   devices.GetResource(),
				Id:         id,
				State:      headroomv1.DeviceState_DEVICE_STATE_FREE,
				NumaNodes:  numaNode,
				Attributes: maps.Clone(devices.GetAttributes()),
				Slots:      []*headroomv1.DeviceSlot{{Id: id, State: headroomv1.DeviceState_DEVICE_STATE_FREE, NumaNodes: numaNode}},
			})
		}
		counts[devices.GetResource()] += devices.GetCount()
		snapshot.Kubelet.Allocatable[devices.GetResource()] = fmt.Sprint(counts[devices.GetResource()])
	}
	return snapshot
}

// describeNodeType says what each node of a type has.
func describeNodeType(size amount.Map, deviceModels []string) string {
	if len(deviceModels) == 0 {
		return wording.Amounts(size)
	}
	return wording.Amounts(size) + " (" + strings.Join(deviceModels, ", ") + ")"
}
