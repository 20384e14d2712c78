package model

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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
			Name:    kubelet.NodeNameSource,
			State:   headroomv1.SourceState_SOURCE_STATE_FAILED,
			Message: kubelet.NameClash,
		}},
	}
	if one.GetKubelet() != nil || other.GetKubelet() != nil {
		standIn.Kubelet = &headroomv1.Kubelet{}
	}
	return standIn
}

func (r *Report) isStandIn() bool {
	return slices.Contains(r.summary.GetFailedSources(), kubelet.NodeNameSource)
}

// markNameClash leaves nothing certain about the machine. Even the size in the
// Node object is dropped, since two kubelets with one name write it in turn.
func (f *Facts) markNameClash() {
	f.NameClash = true
	f.Allocatable = nil
	// With NoKubelet set, advice would assume that all of the node's labels are known.
	f.Setting.NoKubelet = false
	f.Setting.StateDoubts = []kubelet.Doubt{kubelet.Unknown(kubelet.NameClash)}
}
