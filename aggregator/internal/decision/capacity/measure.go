package capacity

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

func namespaceOf(pod string) string {
	namespace, _, _ := strings.Cut(pod, "/")
	return namespace
}

// measure adds the figures that depend only on the node itself.
func (figures *nodeFigures) measure(node *model.Node) {
	podsUnknown := node.MayHaveMorePods || node.Setting.NoKubelet
	figures.of(Nodes)[Capacity] = 1
	for _, total := range node.Setting.Totals {
		if amount.IsNative(total.Resource) && total.Allocatable > 0 {
			f := figures.of(total.Resource)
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
			if amount.IsNative(request.Resource) {
				figures.addTo(request.Resource, namespaceOf(pod.Name), Allocated, toFigureUnits(request.Resource, request.Amount))
				hasWorkload = hasWorkload || !pod.BelongsToNode()
			}
		}
	}
	if hasWorkload {
		figures.of(Nodes)[Allocated] = 1
	}
	figures.addDevices(node.Devices)
	if node.Report != nil {
		for _, pod := range node.Report.Pods {
			figures.addWaste(pod, node.Devices)
		}
	}
}

func toDevices(thousandths int64) float64 { return float64(thousandths) / class.One }

func (figures *nodeFigures) addDevices(inventory class.Inventory) {
	for i := range inventory {
		item := &inventory[i]
		figures.addToDevice(item, "", Capacity, toDevices(item.Size()))
		if item.Status == class.Unknown {
			figures.addToDevice(item, "", Unknown, toDevices(item.Size()))
			continue
		}
		for _, h := range item.Holdings {
			if !h.Held {
				figures.addToDevice(item, h.Namespace, Allocated, toDevices(item.Share(h.Use)))
			}
		}
	}
}

// addWaste adds what a pod's finished init containers keep, and what its misaligned containers have.
func (figures *nodeFigures) addWaste(pod *model.Pod, inventory class.Inventory) {
	misaligned := false
	for _, c := range pod.Grants.ByContainer() {
		switch {
		case c.Finished:
			figures.addGrants(FinishedInit, pod, c, inventory)
		case c.Misaligned:
			figures.addGrants(Misaligned, pod, c, inventory)
			misaligned = true
		}
	}
	if misaligned {
		figures.addTo(amount.Pods, namespaceOf(pod.Name), Misaligned, 1)
	}
}

// addGrants adds a container's exclusive CPUs, pinned memory and devices to a figure.
func (figures *nodeFigures) addGrants(figure Figure, pod *model.Pod, c kubelet.ContainerGrants, inventory class.Inventory) {
	namespace := namespaceOf(pod.Name)
	if c.OwnCPUs > 0 {
		figures.addTo(amount.CPU, namespace, figure, float64(c.OwnCPUs))
	}
	for _, block := range c.Memory {
		figures.addTo(block.Resource, namespace, figure, float64(block.Bytes))
	}
	for _, d := range c.Devices {
		if c.Finished && isReused(pod, d) {
			continue
		}
		at := slices.IndexFunc(inventory, func(item class.Item) bool {
			return item.Resource == d.Resource && item.ID == d.Device && item.Pool == d.Pool
		})
		if at < 0 {
			continue
		}
		item := &inventory[at]
		figures.addToDevice(item, namespace, figure, toDevices(item.Share(class.Use{Units: 1})))
	}
}

// isReused reports whether a container of the pod that has not finished has the device.
func isReused(pod *model.Pod, device kubelet.AssignedDevice) bool {
	isDevice := func(other kubelet.AssignedDevice) bool {
		return other.Resource == device.Resource && other.ID == device.ID
	}
	return slices.ContainsFunc(pod.Grants.ByContainer(), func(c kubelet.ContainerGrants) bool {
		return !c.Finished && slices.ContainsFunc(c.Devices, isDevice)
	})
}
