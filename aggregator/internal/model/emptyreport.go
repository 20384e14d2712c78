package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// This file makes up the reports of nodes that do not exist yet, or that have been drained, for what-if questions.

// WithoutPods returns the report as it would be once every pod had gone. The node keeps its policy, its reservations,
// its unhealthy devices and its containers outside Kubernetes.
func (r Report) WithoutPods() *Report {
	r.Original = nil
	r.Pods = nil
	r.PodsHidden = false
	if r.Kubelet == nil {
		return &r
	}
	// A kubelet lists only the DRA devices that are in use.
	r.Devices = slices.DeleteFunc(slices.Clone(r.Devices), func(item class.Item) bool { return item.Origin == class.DRA })
	return r.withKubelet(r.Kubelet.Description().WithoutPods())
}

// WithHealthyDevices returns a report without pods as it would be if none of its devices had failed.
func (r Report) WithHealthyDevices() *Report {
	r.Devices = slices.Clone(r.Devices)
	for i := range r.Devices {
		item := &r.Devices[i]
		if item.Status == class.Unhealthy && !item.Opaque {
			item.Status = class.Ready
		}
	}
	if r.Kubelet == nil {
		return &r
	}
	return r.withKubelet(r.Kubelet.Description().WithSlotsFreed(kubelet.SlotUnhealthy))
}

// WithPolicy returns a report that has a kubelet and no pods, after a change to the kubelet's policy.
func (r Report) WithPolicy(change kubelet.Policy) *Report {
	allocatableCPUs := int(r.Object.Allocatable[amount.CPU] / amount.PerCPU)
	return r.withKubelet(r.Kubelet.Description().WithPolicy(change, allocatableCPUs))
}

// withKubelet returns a report without pods that has another kubelet, and whose devices agree with that kubelet's slots.
func (r Report) withKubelet(description kubelet.Description) *Report {
	r.Kubelet = kubelet.New(description)
	slotsOf := map[deviceName][]kubelet.Slot{}
	for _, slot := range description.Slots {
		name := deviceName{resource: slot.Resource, id: slot.Device}
		slotsOf[name] = append(slotsOf[name], slot)
	}
	r.Devices = slices.Clone(r.Devices)
	for i := range r.Devices {
		item := &r.Devices[i]
		*item = class.Item{Device: item.Device, Status: item.Status, Numbers: item.Numbers}
		for _, slot := range slotsOf[deviceName{resource: item.Resource, pool: item.Pool, id: item.ID}] {
			if slot.State == kubelet.SlotUnhealthy {
				item.Used.Units++
			} else {
				item.Slots = append(item.Slots, slot.ID)
			}
		}
	}
	return &r
}
