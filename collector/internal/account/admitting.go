package account

import (
	"slices"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/objects"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// admitting reports whether the kubelet has yet to grant a pod some CPUs, memory or devices. The kubelet lists a
// pod before its resource managers have served the pod's containers, which they do one after another.
func (n *node) admitting(p *pod, policy *headroomv1.KubeletPolicy) bool {
	object := p.evidence.object
	if object == nil || object.Running() {
		return false
	}
	hasPodLevelResources := len(object.Spec.Resources.Requests)+len(object.Spec.Resources.Limits) > 0
	canBePinned := p.qos() == cgroups.Guaranteed && !hasPodLevelResources
	pinsCPUs := canBePinned && policy.GetCpuManagerPolicy() == "static"
	pinsMemory := canBePinned && policy.GetMemoryManagerPolicy() == "Static"
	// App containers are served last, and they keep what they are granted.
	return slices.ContainsFunc(object.Spec.Containers, func(spec objects.Container) bool {
		var granted grant.Grant
		if c := p.container(spec.Name); c != nil {
			granted = c.granted
		}
		awaitsCPUs := pinsCPUs && asksForWholeCPUs(spec) && granted.CPUs.IsEmpty()
		awaitsMemory := pinsMemory && len(granted.Memory) == 0
		awaitsDevices := n.asksForDevices(spec) && len(granted.Devices) == 0
		return awaitsCPUs || awaitsMemory || awaitsDevices
	})
}

func asksForWholeCPUs(spec objects.Container) bool {
	cpu := spec.Resources.Limits["cpu"]
	return cpu.Sign() > 0 && cpu.MilliValue()%1000 == 0
}

func (n *node) asksForDevices(spec objects.Container) bool {
	for resource, count := range spec.Resources.Limits {
		if n.deviceResources[resource] != nil && count.Sign() > 0 {
			return true
		}
	}
	return false
}
