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
		if p.asksForSeveral(resource) {
			doubts = append(doubts, reason.SeveralMPSSlots{Resource: resource})
		}
	}
	return doubts
}

// asksForSeveral reports whether one of the pod's containers asks for more than one unit of a resource.
func (p *Pod) asksForSeveral(resource string) bool {
	return slices.ContainsFunc(p.containers, func(c Container) bool { return AmountOf(resource, c.Extended) > 1 })
}

func severalSlotsRefusal(resource string) reason.Refusal {
	return reason.Refusal{
		Cause:         reason.SeveralSlotsRefused{Resource: resource},
		KubeletReason: reasonUnexpected,
		Permanent:     true,
	}
}
