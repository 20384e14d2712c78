package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// nodeDevice is one device on a node. It stands for all of the node's devices that have the same memory and classes.
type nodeDevice struct {
	node *corev1.Node
	item *class.Item
}

// deviceName identifies a DRA device.
type deviceName struct{ driver, pool, id string }

// deviceUse has everything that decides whether a pod would accept a device with less memory than its own device has.
type deviceUse struct {
	pod      model.EncodedSpec
	resource string
	// class is the DeviceClass that the pod claimed, or nil.
	class  *class.Class
	memory int64
}

// addOversized adds the figure Oversized: the devices whose pods would also accept another device of the fleet that
// has less memory. It counts only pods with a Pod object, since only that object shows what a pod would accept.
func addOversized(fleet cache.Snapshot, byNode map[string]*nodeFigures) {
	devices := distinctDevices(fleet)
	claimed := claimedClasses(fleet)
	acceptsSmaller := map[deviceUse]bool{}
	isOversized := func(item *class.Item, pod *model.Pod) bool {
		use := deviceUse{
			pod:      pod.Spec,
			resource: item.Resource,
			class:    claimed[deviceName{item.Resource, item.Pool, item.ID}],
			memory:   item.MemoryBytes,
		}
		if _, known := acceptsSmaller[use]; !known {
			requestKnown := item.Origin == class.Plugin || use.class != nil
			acceptsSmaller[use] = requestKnown && use.acceptsSmaller(devices[item.Resource])
		}
		return acceptsSmaller[use]
	}
	for node := range fleet.From("") {
		figures := byNode[node.Name]
		if figures == nil {
			continue
		}
		for i := range node.Devices {
			item := &node.Devices[i]
			if !isReadyWithMemory(item) {
				continue
			}
			for _, holding := range item.Holdings {
				pod := boundPodOf(node, holding)
				if pod == nil || !isOversized(item, pod) {
					continue
				}
				figures.addToDevice(item, holding.Namespace, Oversized, toDevices(item.Share(holding.Use)))
			}
		}
	}
}

func isReadyWithMemory(item *class.Item) bool {
	return item.MemoryBytes > 0 && item.Status == class.Ready
}

// boundPodOf returns the only pod of a holding, or nil if that pod has no Pod object or the holding has several pods.
func boundPodOf(node *model.Node, holding class.Holding) *model.Pod {
	for _, pod := range node.Pods {
		hasPodObject := pod.Shape != nil && !pod.Held
		if hasPodObject && isHeldOnlyBy(holding, pod) {
			return pod
		}
	}
	return nil
}

// distinctDevices returns the ready devices whose memory is known, by resource. It leaves out a node's repeated devices.
func distinctDevices(fleet cache.Snapshot) map[string][]nodeDevice {
	all := map[string][]nodeDevice{}
	for node := range fleet.From("") {
		if !slices.ContainsFunc(node.Devices, func(item class.Item) bool { return isReadyWithMemory(&item) }) {
			continue
		}
		object := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
			Spec:       corev1.NodeSpec{Taints: node.Taints},
		}
		var distinct []*class.Item
		for i := range node.Devices {
			item := &node.Devices[i]
			isRepeat := func(other *class.Item) bool {
				return other.Resource == item.Resource && other.MemoryBytes == item.MemoryBytes && other.Membership == item.Membership
			}
			if isReadyWithMemory(item) && !slices.ContainsFunc(distinct, isRepeat) {
				distinct = append(distinct, item)
				all[item.Resource] = append(all[item.Resource], nodeDevice{node: object, item: item})
			}
		}
	}
	return all
}

// acceptsSmaller reports whether one of the devices has less memory, is in the pod's class, and is on a node that the pod may use.
func (use deviceUse) acceptsSmaller(devices []nodeDevice) bool {
	pod, err := workload.New(use.pod.Decode())
	if err != nil {
		return false
	}
	repelsPod := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !pod.Tolerates(taint)
	}
	for _, device := range devices {
		if device.item.MemoryBytes >= use.memory {
			continue
		}
		if use.class != nil && device.item.In(use.class) != class.Yes {
			continue
		}
		if pod.Selects(device.node) && !slices.ContainsFunc(device.node.Spec.Taints, repelsPod) {
			return true
		}
	}
	return false
}

// claimedClasses returns the DeviceClass of each device that was claimed by class alone, with no selector or constraint.
func claimedClasses(fleet cache.Snapshot) map[deviceName]*class.Class {
	classes := map[deviceName]*class.Class{}
	for claim := range fleet.Claims() {
		if len(claim.Spec.Constraints) > 0 {
			continue
		}
		requests := claim.Spec.Requests
		for _, result := range claim.Results {
			at := slices.IndexFunc(requests, func(r model.DeviceRequest) bool {
				conditions := len(r.CEL) + len(r.Capacity) + len(r.FirstAvailable)
				return r.Name == result.Request && conditions == 0
			})
			if at >= 0 {
				name := deviceName{result.Pool.Driver, result.Pool.Name, result.Device}
				classes[name] = fleet.Class(requests[at].Class, class.DeviceClass)
			}
		}
	}
	return classes
}
