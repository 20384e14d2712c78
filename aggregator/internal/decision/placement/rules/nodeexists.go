package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeExists refuses a candidate that the fleet lacks, and a node that an exporter reports but the watched cluster lacks.
type NodeExists struct{}

// PreFilter applies to every pod.
func (NodeExists) PreFilter(cluster *Cluster, _ *workload.PodSet) Filter {
	return existsFilter{watching: cluster.Watching}
}

type existsFilter struct{ watching bool }

func (f existsFilter) Filter(info NodeInfo) Result {
	const cause = headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE
	if info.Node == nil {
		return ineligible(cause, "", "the fleet has no node of this name")
	}
	if f.watching && info.Node.OnlyReported() {
		return ineligible(cause, "", "the cluster has no Node of this name")
	}
	return Result{}
}

func (f existsFilter) Suspects(nodes *index.Index) *index.NodeSet {
	if !f.watching {
		return nodes.None()
	}
	return nodes.With(index.OnlyReported)
}
