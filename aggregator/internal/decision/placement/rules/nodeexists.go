package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NodeExists refuses a candidate that the fleet lacks, and a node that an exporter reports but the watched cluster lacks.
type NodeExists struct{}

// PreFilter applies to every pod.
func (NodeExists) PreFilter(cluster *Cluster, _ *workload.PodSet) Filter {
	return existsFilter{watching: cluster.Watching}
}

type existsFilter struct{ watching bool }

func (f existsFilter) Filter(info NodeInfo) Result {
	if info.Node == nil {
		return ineligible(NotInFleet{})
	}
	if f.watching && info.Node.OnlyReported() {
		return ineligible(NotInCluster{})
	}
	return Result{}
}

func (f existsFilter) Suspects(nodes *index.Index) *index.NodeSet {
	if !f.watching {
		return nodes.EmptySet()
	}
	return nodes.With(index.OnlyReported)
}

// NotInFleet means that the fleet has no node of the name.
type NotInFleet struct{}

// RefusalKind implements reason.Cause.
func (NotInFleet) RefusalKind() reason.RefusalKind { return reason.RefusedUnknownNode }

// NotInCluster means that the watched cluster has no Node of the name.
type NotInCluster struct{}

// RefusalKind implements reason.Cause.
func (NotInCluster) RefusalKind() reason.RefusalKind { return reason.RefusedUnknownNode }
