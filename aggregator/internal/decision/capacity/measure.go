package capacity

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// isNativeResource reports whether a resource is CPU, memory, huge pages or the count of pods, rather than a device.
func isNativeResource(resource string) bool {
	return resource == amount.CPU || resource == amount.Pods || amount.IsMemory(resource)
}

func namespaceOf(pod string) string {
	namespace, _, _ := strings.Cut(pod, "/")
	return namespace
}

// measure returns the figures that depend only on the node itself. snapshot is the node's decoded report, or nil.
func measure(node *model.Node, snapshot *headroomv1.NodeSnapshot) nodeFigures {
	figures := nodeFigures{}
	podsUnknown := node.MayHaveMorePods || node.Setting.NoKubelet
	figures.of(Nodes, "")[Capacity] = 1
	for _, total := range node.Setting.Totals {
		if isNativeResource(total.Resource) && total.Allocatable > 0 {
			f := figures.of(total.Resource, "")
			f[Capacity] = toFigureUnits(total.Resource, total.Allocatable)
			if podsUnknown {
				f[Unknown] = f[Capacity]
			}
		}
	}
	hasWorkload := false
	for _, pod := range node.Pods {
		if pod.Held || podsUnknown {
			continue
		}
		for _, request := range pod.Requests {
			if isNativeResource(request.Resource) {
				figures.addTo(request.Resource, namespaceOf(pod.Name), Allocated, toFigureUnits(request.Resource, request.Amount))
				hasWorkload = hasWorkload || !isDaemonOrStatic(pod)
			}
		}
	}
	if hasWorkload {
		figures.of(Nodes, "")[Allocated] = 1
	}
	figures.addDevices(node.Devices)
	for _, pod := range snapshot.GetPods() {
		figures.addWaste(pod, node.Devices)
	}
	return figures
}

// isDaemonOrStatic reports whether a pod belongs to a DaemonSet or is a static pod. Such a pod cannot move to another node.
func isDaemonOrStatic(pod *model.Pod) bool {
	return strings.HasPrefix(pod.Workload, "DaemonSet/") || strings.HasPrefix(pod.Workload, "Node/")
}

// resourcesOf returns an item's resource, followed by the item's classes.
func resourcesOf(item *class.Item) []string {
	resources := []string{item.Resource}
	for _, member := range item.Classes {
		if member.Match == class.Yes {
			resources = append(resources, resourceOf(member.Class))
		}
	}
	return resources
}

func toDevices(thousandths int64) float64 { return float64(thousandths) / class.One }

func (figures nodeFigures) addDevices(inventory class.Inventory) {
	for i := range inventory {
		item := &inventory[i]
		for _, resource := range resourcesOf(item) {
			figures.of(resource, "")[Capacity] += toDevices(item.Size())
			if item.Status == class.Unknown {
				figures.of(resource, "")[Unknown] += toDevices(item.Size())
				continue
			}
			for _, h := range item.Holdings {
				if !h.Held {
					figures.addTo(resource, h.Namespace, Allocated, toDevices(item.Share(h.Use)))
				}
			}
		}
	}
}

// addWaste adds what a pod's finished init containers keep, and what its misaligned containers have.
func (figures nodeFigures) addWaste(pod *headroomv1.Pod, inventory class.Inventory) {
	misaligned := false
	for _, c := range pod.GetContainers() {
		switch {
		case c.GetFinished():
			figures.addGrants(FinishedInit, pod, c, inventory)
		case c.GetMisaligned():
			figures.addGrants(Misaligned, pod, c, inventory)
			misaligned = true
		}
	}
	if misaligned {
		figures.addTo(amount.Pods, pod.GetNamespace(), Misaligned, 1)
	}
}

// addGrants adds a container's exclusive CPUs, pinned memory and devices to a figure.
func (figures nodeFigures) addGrants(figure Figure, pod *headroomv1.Pod, c *headroomv1.Container, inventory class.Inventory) {
	cpus, _ := cpuset.Parse(c.GetCpus().GetExclusive()) // A malformed list is read as empty.
	if !cpus.IsEmpty() {
		figures.addTo(amount.CPU, pod.GetNamespace(), figure, float64(cpus.Len()))
	}
	for _, block := range c.GetMemory() {
		figures.addTo(block.GetResource(), pod.GetNamespace(), figure, float64(block.GetBytes()))
	}
	for _, d := range c.GetDevices() {
		if c.GetFinished() && isReused(pod, d) {
			continue
		}
		at := slices.IndexFunc(inventory, func(item class.Item) bool {
			return item.Resource == d.GetResource() && item.ID == d.GetDevice() && item.Pool == d.GetPool()
		})
		if at < 0 {
			continue
		}
		item := &inventory[at]
		for _, resource := range resourcesOf(item) {
			figures.addTo(resource, pod.GetNamespace(), figure, toDevices(item.Share(class.Use{Units: 1})))
		}
	}
}

// isReused reports whether a container of the pod that has not finished has the device.
func isReused(pod *headroomv1.Pod, device *headroomv1.DeviceAllocation) bool {
	isDevice := func(other *headroomv1.DeviceAllocation) bool {
		return other.GetResource() == device.GetResource() && other.GetId() == device.GetId()
	}
	return slices.ContainsFunc(pod.GetContainers(), func(c *headroomv1.Container) bool {
		return !c.GetFinished() && slices.ContainsFunc(c.GetDevices(), isDevice)
	})
}
