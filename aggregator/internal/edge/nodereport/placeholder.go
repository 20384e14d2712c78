package nodereport

import (
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Check validates and parses a snapshot from outside the aggregator. It changes the snapshot, which the caller must not use afterwards.
// A snapshot that no machine could have is replaced by SetAside, so that none of it reaches the fleet's sums or history.
func Check(s *headroomv1.NodeSnapshot) (Received, error) {
	if err := errors.Join(checkLimits(s), checkLimit(proto.Size(s), model.MaxSnapshotBytes, "bytes of snapshot")); err != nil {
		return Received{}, err
	}
	var placeholder *headroomv1.NodeSnapshot
	if fault := validateSnapshot(s); fault != nil {
		placeholder = SetAside(s, fault)
	}
	received, err := parseWhole(s)
	if err != nil || placeholder == nil {
		return received, err
	}
	return parseWhole(placeholder)
}

// SetAside returns a snapshot that only identifies the node, and lists the fault as a failed source.
func SetAside(s *headroomv1.NodeSnapshot, fault error) *headroomv1.NodeSnapshot {
	blank := &headroomv1.NodeSnapshot{
		Name:   s.GetName(),
		Labels: maps.Clone(s.GetLabels()),
		Sources: []*headroomv1.Source{{
			Name:    model.SourceSetAside,
			State:   headroomv1.SourceState_SOURCE_STATE_FAILED,
			Message: fault.Error(),
		}},
	}
	maps.DeleteFunc(blank.Labels, func(key, value string) bool { return !isName(key) || !isName(value) })
	if s.GetKubelet() != nil {
		blank.Kubelet = &headroomv1.Kubelet{}
	}
	if scheduling := s.GetScheduling(); scheduling != nil {
		blank.Scheduling = &headroomv1.Scheduling{Cordoned: scheduling.GetCordoned(), NotReady: scheduling.GetNotReady()}
		blank.Scheduling.Taints = slices.DeleteFunc(slices.Clone(scheduling.GetTaints()), func(t *headroomv1.Taint) bool {
			return !isName(t.GetKey()) || !isName(t.GetValue()) || !isName(t.GetEffect())
		})
	}
	return blank
}

// NameClash is the error of the only source in a StandIn.
const NameClash = "more than one exporter reports under the node's name"

// StandIn returns the snapshot of a node that more than one exporter reports.
// Of two exporters' snapshots it keeps only the labels on which they agree, and whether either has a kubelet.
func StandIn(one, other *headroomv1.NodeSnapshot) *headroomv1.NodeSnapshot {
	labels := maps.Clone(one.GetLabels())
	maps.DeleteFunc(labels, func(key, value string) bool {
		otherValue, found := other.GetLabels()[key]
		return !found || otherValue != value
	})
	standIn := &headroomv1.NodeSnapshot{
		Name:   one.GetName(),
		Labels: labels,
		Sources: []*headroomv1.Source{{
			Name:    model.SourceNameClash,
			State:   headroomv1.SourceState_SOURCE_STATE_FAILED,
			Message: NameClash,
		}},
	}
	if one.GetKubelet() != nil || other.GetKubelet() != nil {
		standIn.Kubelet = &headroomv1.Kubelet{}
	}
	return standIn
}
