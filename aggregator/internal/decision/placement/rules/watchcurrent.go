package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// WatchCurrent doubts every node of a cluster whose watch has failed, because the node's objects may have changed since.
type WatchCurrent struct{}

// PreFilter applies while the watch is down.
func (WatchCurrent) PreFilter(cluster *Cluster, _ *workload.PodSet) Filter {
	if cluster.Lost == nil {
		return nil
	}
	return lostWatchFilter{err: cluster.Lost}
}

type lostWatchFilter struct{ err error }

func (f lostWatchFilter) Filter(info NodeInfo) Result {
	if !info.Node.Watched {
		return Result{}
	}
	return doubted(reason.WatchLost{Err: f.err})
}

func (lostWatchFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.With(index.Watched) }
