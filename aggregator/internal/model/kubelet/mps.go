package kubelet

import (
	"slices"
)

// mpsDoubts returns a doubt for each MPS-shared resource of which a container asks for several slots. NVIDIA's
// plugin fails such a request unless it is configured not to, and the kubelet then rejects the pod.
func (s Setting) mpsDoubts(p *Pod) []Doubt {
	var doubts []Doubt
	for _, resource := range s.MPSResources {
		asksForSeveral := slices.ContainsFunc(p.containers, func(c Container) bool {
			return slices.ContainsFunc(c.Extended, func(r Request) bool { return r.Resource == resource && r.Amount > 1 })
		})
		if asksForSeveral {
			doubts = append(doubts, doubt(notModelled,
				"a container asks for several slots of %s, which the device plugin refuses by default under MPS", resource))
		}
	}
	return doubts
}
