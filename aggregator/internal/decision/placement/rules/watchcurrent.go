package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// WatchCurrent doubts every node of a cluster whose watch has failed, because the node's objects may have changed since.
type WatchCurrent struct{}

// PreFilter applies while the watch is down.
func (WatchCurrent) PreFilter(cluster *Cluster, _ *workload.PodSet) Filter {
	if cluster.Lost == "" {
		return nil
	}
	return lostWatchFilter{why: cluster.Lost}
}

type lostWatchFilter struct{ why string }

func (f lostWatchFilter) Filter(info NodeInfo) Result {
	if !info.Node.Watched {
		return Result{}
	}
	return doubted(kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT, Message: f.why})
}

func (lostWatchFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.With(index.Watched) }
