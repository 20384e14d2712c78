package placement

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// explanation walks through one node's decision on the first pod.
func (r *Request) explanation() *Explanation {
	node := r.newCandidate(r.Explain, r.fleet.Get(r.Explain))
	pod := r.prefilter(r.allPods[0])
	decision := node.filter(pod, r.newClusterResources(), kubelet.Options{Explain: true})
	decision.Doubt(pod.unevaluated...)
	e := &Explanation{Pod: pod.Name, Node: node.Name, Verdict: decision.Verdict, Doubts: decision.Doubts}
	if decision.Verdict == reason.NoFit {
		e.Refusal = decision.Refusals[0]
	}
	if node.Node != nil && node.Node.Kubelet != nil {
		e.Steps = append(e.Steps, node.Node.Kubelet.PolicyStep())
	}
	for _, allocation := range decision.Allocations {
		if allocation.Choice == nil {
			continue
		}
		e.Steps = append(e.Steps, reason.DeviceChosen{
			Request:  pod.RequestName(allocation.Choice),
			Resource: allocation.Item.Resource,
			ID:       allocation.Item.ID,
		})
	}
	e.Steps = append(e.Steps, decision.Steps...)
	return e
}
