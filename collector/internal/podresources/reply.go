// Package podresources reads the kubelet's PodResources API, from its socket or
// from replies that a capture kept.
package podresources

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
)

// List is the kubelet's pods, sorted. It leaves out ordinary init containers,
// and before Kubernetes 1.34 it has finished and rejected pods too.
type List struct {
	Pods  []Pod
	reply *api.ListPodResourcesResponse
}

// Pod is a listed pod. Its own Grant includes what its containers hold.
type Pod struct {
	Namespace, Name string
	grant.Grant
	Containers []Container
}

// Container is an app container or a sidecar.
type Container struct {
	Name string
	grant.Grant
}

// Allocatable is all that the kubelet can grant, free or not. It has healthy devices only.
type Allocatable struct {
	grant.Grant
	reply *api.AllocatableResourcesResponse
}

// HasAmounts reports whether any resource has an id for each unit of a card. a may be nil.
func (a *Allocatable) HasAmounts() bool {
	return a != nil && slices.ContainsFunc(a.Devices, func(d grant.Device) bool { return grant.IsFolded(d.ID) })
}

var lenient = protojson.UnmarshalOptions{DiscardUnknown: true}

// ParseList reads a List reply in JSON.
func ParseList(data []byte) (*List, error) {
	reply := &api.ListPodResourcesResponse{}
	if err := lenient.Unmarshal(data, reply); err != nil {
		return nil, err
	}
	if err := refold(reply, pathInList); err != nil {
		return nil, err
	}
	return newList(reply)
}

// ParseAllocatable reads a GetAllocatableResources reply in JSON.
func ParseAllocatable(data []byte) (*Allocatable, error) {
	reply := &api.AllocatableResourcesResponse{}
	if err := lenient.Unmarshal(data, reply); err != nil {
		return nil, err
	}
	if err := refold(reply, pathInAllocatable); err != nil {
		return nil, err
	}
	return newAllocatable(reply)
}

func newList(reply *api.ListPodResourcesResponse) (*List, error) {
	if err := source.CheckLimit(len(reply.PodResources), source.MaxPods, "pods"); err != nil {
		return nil, err
	}
	list := &List{reply: reply}
	for i, listed := range reply.PodResources {
		whole, err := newGrant(listed.CpuIds, listed.Memory, nil)
		if listed.Name == "" {
			err = errors.New("name: missing")
		}
		if err != nil {
			return nil, fmt.Errorf("podResources[%d].%w", i, err)
		}
		pod := Pod{Namespace: listed.Namespace, Name: listed.Name, Grant: whole}
		for j, container := range listed.Containers {
			held, err := newGrant(container.CpuIds, container.Memory, container.Devices)
			if err != nil {
				return nil, fmt.Errorf("podResources[%d].containers[%d].%w", i, j, err)
			}
			held.Claims = newClaims(container.DynamicResources)
			pod.Containers = append(pod.Containers, Container{container.Name, held})
		}
		list.Pods = append(list.Pods, pod)
	}
	slices.SortStableFunc(list.Pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return list, nil
}

func newAllocatable(reply *api.AllocatableResourcesResponse) (*Allocatable, error) {
	all, err := newGrant(reply.CpuIds, reply.Memory, reply.Devices)
	if err != nil {
		return nil, err
	}
	return &Allocatable{all, reply}, source.CheckLimit(len(all.Devices), source.MaxDevices, "devices")
}

func newGrant(cpus []int64, memory []*api.ContainerMemory, devices []*api.ContainerDevices) (held grant.Grant, err error) {
	held.CPUs, err = grant.IDs(cpus)
	if err != nil {
		return held, fmt.Errorf("cpuIds: %w", err)
	}
	for i, block := range memory {
		nodes, err := nodesOf(block.Topology)
		if err != nil {
			return held, fmt.Errorf("memory[%d].topology: %w", i, err)
		}
		if block.Size > grant.MaxBytes {
			return held, fmt.Errorf("memory[%d].size: %d is more than any machine has", i, block.Size)
		}
		if block.Size > 0 {
			held.Memory = append(held.Memory, grant.Block{Resource: block.MemoryType, Bytes: int64(block.Size), Nodes: nodes})
		}
	}
	grant.SortBlocks(held.Memory)
	for i, entry := range devices {
		nodes, err := nodesOf(entry.Topology)
		if err != nil {
			return held, fmt.Errorf("devices[%d].topology: %w", i, err)
		}
		for _, id := range entry.DeviceIds {
			held.Devices = append(held.Devices, grant.Device{Slot: grant.Slot{Resource: entry.ResourceName, ID: id}, Nodes: nodes})
		}
	}
	held.Devices = grant.MergeDevices(held.Devices)
	return held, nil
}

func nodesOf(topology *api.TopologyInfo) (cpuset.Set, error) {
	var ids []int64
	for _, node := range topology.GetNodes() {
		ids = append(ids, node.ID)
	}
	return grant.Nodes(ids)
}

// newClaims ignores CDI names, which the kubelet repeats from one device to the next.
func newClaims(resources []*api.DynamicResource) []grant.Claim {
	var claims []grant.Claim
	for _, claim := range resources {
		for _, device := range claim.ClaimResources {
			if device.DeviceName != "" { // Kubelets before 1.31 do not say which device.
				claims = append(claims, grant.Claim{
					Driver:    device.DriverName,
					Pool:      device.PoolName,
					Device:    device.DeviceName,
					Name:      claim.ClaimNamespace + "/" + claim.ClaimName,
					Shareable: device.ShareId != nil,
				})
			}
		}
	}
	slices.SortFunc(claims, func(a, b grant.Claim) int {
		return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Device, b.Device), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(claims)
}
