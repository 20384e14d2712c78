package account

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/collector/internal/grant"
)

// policy is whether a resource manager pins anything.
type policy int

const (
	undetermined policy = iota
	unmanaged
	static
)

func policyNamed(name string) policy {
	if strings.EqualFold(name, "static") {
		return static
	}
	return unmanaged
}

func (n *node) cpuPolicy() policy {
	if n.CPUs != nil {
		return policyNamed(n.CPUs.Policy)
	}
	if n.Config != nil {
		return policyNamed(n.Config.CPUManagerPolicy)
	}
	return n.inferPolicy(func(g grant.Grant) bool { return !g.CPUs.IsEmpty() })
}

func (n *node) memoryPolicy() policy {
	if n.Memory != nil {
		return policyNamed(n.Memory.Policy)
	}
	if n.Config != nil {
		return policyNamed(n.Config.MemoryManagerPolicy)
	}
	return n.inferPolicy(func(g grant.Grant) bool { return len(g.Memory) > 0 })
}

// inferPolicy infers a policy from whether PodResources has any of the resource.
func (n *node) inferPolicy(has func(grant.Grant) bool) policy {
	switch {
	case !n.hasKubelet:
		return unmanaged
	case n.Allocatable != nil && has(n.Allocatable.Grant),
		n.anyContainer(func(c *container) bool { return has(c.granted) }),
		slices.ContainsFunc(n.pods, func(p *pod) bool { return p.listed != nil && has(p.listed.Grant) }):
		return static
	case n.Allocatable != nil && n.List != nil && !n.KubeletIsNew:
		return unmanaged
	}
	return undetermined
}
