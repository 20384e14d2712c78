// Package nodefit decides on a pod that asks for devices by class, selector or
// claim. It chooses the devices, turns those of device plugins into the raw
// requests that would obtain them, and has the kubelet's model admit the result.
package nodefit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// State is a node with the pods that a request has placed on it so far. It is immutable.
type State struct {
	Kubelet kubelet.PossibleStates
	// AllocationsByPod holds each of those pods' devices. A later pod can change an earlier one's.
	AllocationsByPod [][]Allocation

	node    *model.Node
	devices class.Inventory
	// requests has each of those pods' device requests, so that all of them can be served again together.
	requests [][]allot.DeviceRequest
	// fixed is set once some pod has a device that cannot be exchanged for another.
	fixed bool
	// scheduled is those of the pods' device requests for which the scheduler chooses the devices.
	scheduled []allot.DeviceRequest
}

// New returns a node with none of the request's pods on it.
func New(node *model.Node, alignment kubelet.Alignment) State {
	return State{Kubelet: kubelet.NewPossibleStates(node.Kubelet, node.Setting, alignment), node: node, devices: node.Devices}
}

// TotalsOnly returns a state that has only what scores read. No pod can be admitted to that state.
func TotalsOnly(node *model.Node) State {
	return State{Kubelet: kubelet.TotalsOnly(node.Kubelet, node.Setting), node: node, devices: node.Devices}
}

// Levels returns how full the node is of each class.
func (s *State) Levels() class.Levels {
	if s.AllocationsByPod == nil {
		return s.node.Levels
	}
	return s.devices.Levels()
}

// Admit decides on a pod.
func (s *State) Admit(pod *workload.PodSet, clusterResources *ClusterResources, opts kubelet.Options) Decision {
	var d Decision
	if len(pod.Requests) == 0 {
		d = Decision{
			Decision: s.Kubelet.Admit(pod.Shape, opts),
			Shape:    pod.Shape,
			Cluster:  clusterResources,
			devices:  s.devices,
		}
	} else {
		d = newAttempt(s, pod, clusterResources, opts).run()
	}
	d.Doubt(pod.Unknowns...)
	return d
}

// After returns the node with a pod admitted. Only a decision that was made with
// MorePodsFollow leaves a state that more pods can be admitted to.
func (s State) After(d Decision) State {
	s.Kubelet = d.Next
	if d.devices != nil {
		s.devices = d.devices
	}
	if d.reallocated != nil {
		s.AllocationsByPod = slices.Clip(d.reallocated)
	}
	s.AllocationsByPod = withEntry(s.AllocationsByPod, d.Allocations)
	s.requests = withEntry(s.requests, d.requests)
	s.fixed = s.fixed || slices.ContainsFunc(d.Allocations, func(allocation Allocation) bool { return !allocation.movable })
	s.scheduled = append(slices.Clip(s.scheduled), d.scheduled...)
	return s
}

// withEntry returns a list with one more entry, and leaves the list as it is. A list's spare capacity is never
// written, so the entries of the many pods that have no devices are there already, and need no copy of the list.
func withEntry[T any](list [][]T, entry []T) [][]T {
	if entry == nil && len(list) < cap(list) {
		return list[:len(list)+1]
	}
	longer := make([][]T, len(list)+1, 2*len(list)+1)
	copy(longer, list)
	longer[len(list)] = entry
	return longer
}

func (s *State) reaches(selector *nodeaffinity.NodeSelector) bool {
	return selector == nil || selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.node.Name, Labels: s.node.Labels}})
}
