package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// mpsDoubts returns a doubt for each MPS-shared resource of which a container asks for several slots. NVIDIA's
// plugin fails such a request unless it is configured not to, and the kubelet then rejects the pod.
func (s Setting) mpsDoubts(p *Pod) []reason.Doubt {
	var doubts []reason.Doubt
	for _, resource := range s.MPSResources {
		asksForSeveral := slices.ContainsFunc(p.containers, func(c Container) bool {
			return slices.ContainsFunc(c.Extended, func(r Request) bool { return r.Resource == resource && r.Amount > 1 })
		})
		if asksForSeveral {
			doubts = append(doubts, reason.SeveralMPSSlots{Resource: resource})
		}
	}
	return doubts
}
