package checkpoint

import (
	"github.com/headroom/headroom/collector/internal/objects"
)

// Allocated is the requests that the kubelet admitted, by pod UID. It leaves
// out ordinary init containers and overhead, so it gives a lower bound.
type Allocated struct {
	Entries map[string]AllocatedPod `json:"entries"`
}

// AllocatedPod is the resources of a pod's app containers and sidecars, by name.
type AllocatedPod struct {
	ContainerResources map[string]objects.Requirements
	// PodLevelResources is written from Kubernetes 1.35.
	PodLevelResources objects.Requirements `json:",omitzero"`
}

// ParseAllocated reads AllocatedFile.
func ParseAllocated(data []byte) (*Allocated, error) {
	state := &Allocated{}
	return state, decode(data, state)
}
