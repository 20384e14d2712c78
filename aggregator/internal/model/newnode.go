package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// This file makes up nodes that do not exist yet, for what-if questions.

// passingTaintPrefixes begin the taints that a node has only while it starts, is in trouble or is being removed.
var passingTaintPrefixes = []string{
	"node.kubernetes.io/",
	"node.cloudprovider.kubernetes.io/",
	"ToBeDeletedByClusterAutoscaler",
	"DeletionCandidateOfClusterAutoscaler",
	"startup-taint.cluster-autoscaler.kubernetes.io/",
	"status-taint.cluster-autoscaler.kubernetes.io/",
	"ignore-taint.cluster-autoscaler.kubernetes.io/",
	"karpenter.sh/disrupt",
	"karpenter.sh/unregistered",
	"aws-node-termination-handler/",
	"cloud.google.com/impending-node-termination",
}

func isPassingTaint(taint corev1.Taint) bool {
	// Network and storage plugins taint a node in this way until their agent runs on it.
	if strings.HasSuffix(taint.Key, "/agent-not-ready") {
		return true
	}
	return slices.ContainsFunc(passingTaintPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
}

// LastingTaints returns the taints that a new node of the same kind would have too.
func (n *Node) LastingTaints() []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Taints), isPassingTaint)
}

// AsNew returns a copy of the node as it would be when new. The copy is ready, has the given name and only the given pods,
// and has some labels replaced. report is the node's report without any pods, or nil if the node has no report.
func (n *Node) AsNew(name string, report *Report, pods []*Pod, labels map[string]string) *Node {
	object := n.Object
	object.Labels = mergeMaps(n.Labels, map[string]string{corev1.LabelHostname: name})
	maps.Copy(object.Labels, labels)
	object.Cordoned = false
	object.NotReady = false
	object.ProtectedBy = ""
	object.Taints = n.LastingTaints()
	s := Sources{Report: report, NodeObject: &object}
	if n.Setting.NoKubelet {
		host := *report
		s.Report = &host
		host.Object.Labels = object.Labels
		s.NodeObject = nil
	}
	for _, pod := range pods {
		copied := *pod
		copied.Pending = false
		copied.Reported = false
		copied.Fate = Active
		s.BoundPods = append(s.BoundPods, &copied)
	}
	s.SliceDevices = n.sliceDevicesUsedOnlyBy(pods)
	return NewNode(name, s, n.catalog, func(PoolName) bool { return true })
}

// sliceDevicesUsedOnlyBy returns the devices of the node's ResourceSlices, on which only the claims of some pods are allocated.
func (n *Node) sliceDevicesUsedOnlyBy(pods []*Pod) class.Inventory {
	isOneOfPods := func(name string) bool {
		return slices.ContainsFunc(pods, func(pod *Pod) bool { return pod.Name == name })
	}
	var devices class.Inventory
	for i, listed := range n.SliceDevices {
		item := class.Item{Device: listed.Device, Counters: listed.Counters}
		// The merged inventory begins with the slices' devices, and also has the use that only the kubelet shows.
		for _, holding := range n.unreserved[i].Holdings {
			if slices.ContainsFunc(holding.Pods, isOneOfPods) {
				addHolding(&item, holding)
			}
		}
		devices = append(devices, item)
	}
	return devices
}

// WithHealthyDevices returns the node as it would be if none of its devices had failed or were out of service.
// It leaves the node's report as it is. If that report lacks some of the failed devices, those stay failed.
func (n *Node) WithHealthyDevices() *Node {
	s := n.Sources
	if !n.Setting.NoKubelet {
		s.NodeObject = n.objectWithHealthyDevices()
	}
	s.SliceDevices = slices.Clone(s.SliceDevices)
	for i := range s.SliceDevices {
		s.SliceDevices[i].Device = withoutOwnTaints(s.SliceDevices[i].Device)
	}
	return n.withSources(s, n.deviceInventory)
}

func (n *Node) objectWithHealthyDevices() *Object {
	object := n.Object
	object.UnhealthyDevices = n.unreportedDevices()
	object.Allocatable = maps.Clone(object.Allocatable)
	for resource, allocatable := range n.Allocatable {
		repaired := n.UnhealthyDevices[resource] - object.UnhealthyDevices[resource]
		object.Allocatable[resource] = max(allocatable+repaired, n.describedSlots(resource))
	}
	object.VGPUCards = slices.Clone(object.VGPUCards)
	for i := range object.VGPUCards {
		object.VGPUCards[i].Unhealthy = false
		object.VGPUCards[i].Cordoned = false
	}
	return &object
}

// describedSlots counts the slots of a device plugin's resource that the node's exporter describes, healthy or not.
func (n *Node) describedSlots(resource string) int64 {
	var slots int64
	for i := range n.unreserved {
		item := &n.unreserved[i]
		if item.Resource == resource && isDescribedPluginDevice(item) {
			slots += item.Units
		}
	}
	return slots
}

// HasUndescribedDevices reports whether the node has failed devices that its exporter has never seen.
func (n *Node) HasUndescribedDevices() bool { return len(n.unreportedDevices()) > 0 }

// withoutOwnTaints returns a DRA device with only the taints that every device of its driver has.
func withoutOwnTaints(device *class.Device) *class.Device {
	if device.Spec == nil || len(device.Spec.Taints) == len(device.DriverWideTaints) {
		return device
	}
	spec := *device.Spec
	spec.Taints = device.DriverWideTaints
	device = device.Clone()
	device.Spec = &spec
	device.Rules += fmt.Sprintf(" only %v", spec.Taints)
	return device
}
