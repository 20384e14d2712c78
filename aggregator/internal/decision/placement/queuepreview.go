package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// QueuePreview gives Kueue's decisions on many waiting Workloads, each by itself, from one sum of the quota in use.
// It looks at no node. It is not safe for concurrent use.
type QueuePreview struct {
	request *Request
	ledger  *queueing.Ledger
}

// NewQueuePreview sums the quota that is in use in a fleet.
func NewQueuePreview(f Fleet) *QueuePreview {
	r := &Request{fleet: &f, cluster: f.cluster()}
	return &QueuePreview{request: r, ledger: r.newLedger()}
}

// Decide returns what Kueue would do with a Workload that has no quota. pods is that Workload's pod sets, each with its Queue.
// If the result has a Refusal, Advise gives the same. Otherwise only the nodes can tell its State.
// Decide returns nil if a pod set is not valid.
func (p *QueuePreview) Decide(pods workload.Workload, existing *kueue.Workload) *QueueAdvice {
	var members []*queueMember
	for _, gang := range pods.Gangs {
		if gang.Leader != nil {
			members = append(members, p.request.newQueueMember(gang.Leader, gang))
		}
		members = append(members, p.request.newQueueMember(gang.Workers, gang))
	}
	for _, spec := range pods.Pods {
		members = append(members, p.request.newQueueMember(spec, nil))
	}
	if len(members) == 0 || slices.Contains(members, nil) {
		return nil
	}
	queued := newQueuedWorkload(members[0], nil)
	queued.Existing = existing
	advice := &QueueAdvice{Namespace: existing.Namespace, Workload: members[0].queue.Workload, LocalQueue: existing.Queue}
	for _, member := range members {
		queued.PodSets = append(queued.PodSets, member.podSet(member.admitted.Count))
		advice.Pods += member.admitted.Count
	}
	decision := p.ledger.Peek(queued)
	advice.ClusterQueue = decision.ClusterQueue
	advice.Flavors = decision.Flavors()
	advice.Doubts = decision.Doubts
	advice.Refusal = decision.Refusal
	if decision.Refusal != nil {
		advice.State = stateOfRefusal(decision.Refusal)
	}
	return advice
}
