package kubelet

import (
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// mpsDoubts returns a doubt for each MPS-shared resource of which a container asks for several slots. NVIDIA's
// plugin fails such a request unless it is configured not to, and the kubelet then rejects the pod.
func (s Setting) mpsDoubts(p *Pod) []Doubt {
	var doubts []Doubt
	for _, resource := range s.MPSResources {
		asksForSeveral := slices.ContainsFunc(p.containers, func(c Container) bool {
			return slices.ContainsFunc(c.Extended, func(ask Request) bool { return ask.Resource == resource && ask.Amount > 1 })
		})
		if asksForSeveral {
			doubts = append(doubts, doubt(headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED,
				"a container asks for several slots of %s, which the device plugin refuses by default under MPS", resource))
		}
	}
	return doubts
}
