package holds

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// untilBelieved is the silence of a node whose report is a stand-in or was set aside. No hold is overdue for so long.
const untilBelieved = 10 * 365 * 24 * time.Hour

// silenceByHold returns, by serial, for how long a pod may have run unseen on one of a hold's nodes.
// It has only holds that keep pools or declared resources, since a later report accounts for all else.
func (t *Tracker) silenceByHold() map[int64]time.Duration {
	snapshot := t.cluster.Fleet.Snapshot()
	silences := map[int64]time.Duration{}
	for _, h := range snapshot.Holds() {
		if !h.KeepsDeclared {
			continue
		}
		for i, m := range h.Members {
			node := snapshot.Get(m.Node)
			if h.Done[i] != "" || node == nil {
				continue
			}
			place := model.Place{Plan: h.Plan, Index: i}
			taker := snapshot.Taker(place)
			if taker != nil {
				// The report may be newer than the last call of SettleChangedNodes, and the grant must be saved before the hold expires.
				t.grant(snapshot, place, taker, m.Node)
				continue
			}
			silence := t.silenceOf(node)
			if silence > silences[h.Serial] {
				silences[h.Serial] = silence
			}
		}
	}
	return silences
}

// silenceOf returns for how long nothing has told of a node's pods. It is 0 for a node
// in a watched cluster, for a capture, and for a host that has no kubelet to start pods.
func (t *Tracker) silenceOf(node *model.Node) time.Duration {
	dependsOnExporter := !node.Watched && !node.LastSeen.IsZero() && !node.Setting.NoKubelet
	if !dependsOnExporter {
		return 0
	}
	if !node.Report.IsValid() {
		return untilBelieved
	}
	return t.now().Sub(node.LastSeen)
}
