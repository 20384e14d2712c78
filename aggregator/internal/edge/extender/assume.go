package extender

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var notChosenForGroup = &placement.Finding{Verdict: reason.NoFit, Refusal: reason.Refusal{Cause: reason.NotChosenForPodGroup{}}}

// assume makes the cluster count a pod on the nodes that passed filter, until the pod is bound.
func (e *Extender) assume(args *extenderArgs, outcome *filterOutcome, watched bool) {
	if !outcome.anyNodePasses() || !outcome.dependsOnOtherPods() {
		e.cluster.Assume(args.pod, nil, watched)
		return
	}
	var candidates []int
	for i, name := range args.names {
		mayTakeRoom := outcome.enforced[i] == nil && outcome.CompetesForRoom(name)
		if mayTakeRoom && e.enforcesOnNode(outcome.Screening, name, args.labelsOf(i)) {
			candidates = append(candidates, i)
		}
	}
	if args.pod.InPodGroup && len(candidates) > 1 {
		candidates = []int{e.keepBest(args, outcome, candidates)}
	}
	nodes := make([]string, len(candidates))
	for i, index := range candidates {
		nodes[i] = args.names[index]
	}
	e.cluster.Assume(args.pod, nodes, watched)

	// The next call waits for this pod's binding to learn its node. A PodGroup's member is not bound that soon.
	passing := len(args.names) - countRefused(outcome.enforced)
	if passing > 1 && !args.pod.InPodGroup {
		e.lastFiltered.Store(&filteredPod{pod: args.pod, at: time.Now()})
	}
}

// keepBest refuses all but the best of some nodes, and returns the index of the best node.
//
// No member of a PodGroup is bound before all have been filtered. If each member were counted
// on every node that it may have gone to, a group that needs several nodes would never fit.
func (e *Extender) keepBest(args *extenderArgs, outcome *filterOutcome, candidates []int) int {
	best := candidates[0]
	bestScore := int64(-1)
	for _, i := range candidates {
		score := e.score(outcome.Screening, args.names[i], outcome.findings[i])
		if score > bestScore {
			best = i
			bestScore = score
		}
	}
	for _, i := range candidates {
		if i != best {
			outcome.enforced[i] = notChosenForGroup
		}
	}
	return best
}
