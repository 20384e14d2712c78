package extender

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
)

var notChosenForGroup = &placement.Finding{Verdict: noFit, Reason: "another node was chosen for this member of a PodGroup"}

// assume makes the cluster count a pod on the nodes that passed filter, until the pod is bound.
func (e *Extender) assume(o *offer, j *judgment, watched bool) {
	if !j.passes() || !j.matters() {
		e.cluster.Assume(o.pod, nil, watched)
		return
	}
	var contested []int
	for i, name := range o.names {
		if j.enforced[i] == nil && j.CompetesForRoom(name) && e.enforcesAt(j.Screening, name, o.labelsOf(i)) {
			contested = append(contested, i)
		}
	}
	if o.pod.InPodGroup && len(contested) > 1 {
		contested = []int{e.keepBest(o, j, contested)}
	}
	nodes := make([]string, len(contested))
	for i, index := range contested {
		nodes[i] = o.names[index]
	}
	e.cluster.Assume(o.pod, nodes, watched)

	// The next call waits for this pod's binding to learn its node. A PodGroup's member is not bound that soon.
	passing := len(o.names) - countRefused(j.enforced)
	if passing > 1 && !o.pod.InPodGroup {
		e.last.Store(&filteredPod{pod: o.pod, at: time.Now()})
	}
}

// keepBest refuses all but the best of some nodes, and returns that one's index.
//
// No member of a PodGroup is bound before all have been filtered. If each were counted
// on every node that it may have gone to, a group that needs several nodes would never fit.
func (e *Extender) keepBest(o *offer, j *judgment, candidates []int) int {
	best := candidates[0]
	bestScore := int64(-1)
	for _, i := range candidates {
		score := e.score(j.Screening, o.names[i], j.findings[i])
		if score > bestScore {
			best = i
			bestScore = score
		}
	}
	for _, i := range candidates {
		if i != best {
			j.enforced[i] = notChosenForGroup
		}
	}
	return best
}
