package account

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/objects"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// admitting reports whether a pod is still owed something. The kubelet lists a
// pod before its resource managers have served it, one container after another.
func (n *node) admitting(p *pod, policy *headroomv1.KubeletPolicy) bool {
	object := p.trace.object
	if object == nil || object.Running() {
		return false
	}
	pinned := p.qos() == "Guaranteed" && len(object.Spec.Resources.Requests)+len(object.Spec.Resources.Limits) == 0
	// App containers are served last, and what they are granted stays theirs.
	return slices.ContainsFunc(object.Spec.Containers, func(spec objects.Container) bool {
		var granted grant.Grant
		if c := p.container(spec.Name); c != nil {
			granted = c.granted
		}
		cpu := spec.Resources.Limits["cpu"]
		return pinned && policy.GetCpuManagerPolicy() == "static" && cpu.Sign() > 0 && cpu.MilliValue()%1000 == 0 && granted.CPUs.IsEmpty() ||
			pinned && policy.GetMemoryManagerPolicy() == "Static" && len(granted.Memory) == 0 ||
			slices.ContainsFunc(slices.Collect(maps.Keys(spec.Resources.Limits)), func(resource string) bool {
				count := spec.Resources.Limits[resource]
				return n.offers[resource] != nil && count.Sign() > 0 && len(granted.Devices) == 0
			})
	})
}
