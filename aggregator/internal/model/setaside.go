package model

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CheckReport is NewReport for a snapshot from outside the aggregator. encoded may be nil.
// A snapshot that no machine could have is replaced by SetAside, so that none of it reaches the fleet's sums or history.
// CheckReport also returns the snapshot that the report was built from.
func CheckReport(s *headroomv1.NodeSnapshot, encoded []byte) (r *Report, _ *headroomv1.NodeSnapshot, err error) {
	if encoded == nil {
		r, err = NewReport(s)
	} else {
		r, err = ReportOf(s, encoded)
	}
	if err != nil {
		return nil, nil, err
	}
	if fault := validateSnapshot(s, r); fault != nil {
		s = SetAside(s, fault)
		r, err = NewReport(s)
	}
	return r, s, err
}

// SetAside returns a snapshot that only identifies the node, and lists the fault as a failed source.
func SetAside(s *headroomv1.NodeSnapshot, fault error) *headroomv1.NodeSnapshot {
	blank := &headroomv1.NodeSnapshot{
		Name:   s.GetName(),
		Labels: maps.Clone(s.GetLabels()),
		Sources: []*headroomv1.Source{{
			Name:    kubelet.WholeSnapshot,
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
