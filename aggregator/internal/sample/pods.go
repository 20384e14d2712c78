package sample

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/workload"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Pod is a Guaranteed pod of one container.
type Pod struct {
	Namespace, Name       string
	CPUs, MemoryGiB, GPUs int
}

// Spec returns the pod as a request has it.
func (p Pod) Spec() *headroomv1.PodSpec {
	limits := map[string]string{amount.CPU: fmt.Sprint(p.CPUs), amount.Memory: fmt.Sprint(p.MemoryGiB, "Gi")}
	if p.GPUs > 0 {
		limits[GPU] = fmt.Sprint(p.GPUs)
	}
	return &headroomv1.PodSpec{Namespace: p.Namespace, Name: p.Name, Containers: []*headroomv1.ContainerSpec{{Name: "app", Limits: limits}}}
}

// Start adds a pod to a Machine's snapshot, and reports whether its kubelet would admit it.
func Start(s *headroomv1.NodeSnapshot, p Pod) bool {
	spec := p.Spec()
	pod, badPod := workload.New(spec)
	model, badNode := admission.New(s)
	if badPod != nil || badNode != nil || len(s.GetPods()) == maxPods {
		return false
	}
	// All that the pod asks is granted by a manager, so the totals add nothing.
	d := admission.NewOutlook(model, admission.Setting{KubeletVersion: kubeletVersion}, admission.Alignment{}).Admit(pod.Shape, admission.Options{})
	if d.Grants == nil || p.GPUs > len(s.GetDevices()) {
		return false
	}
	grant, limits := d.Grants[0], spec.GetContainers()[0].GetLimits()
	c := &headroomv1.Container{Name: grant.Container, Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP}
	takeCPUs(s, c, grant.CPUs)
	pinMemory(s, c, grant.Memory[0].Bytes, model.IDs(grant.MemoryNodes))
	for _, granted := range grant.Devices {
		for _, slot := range granted.Slots {
			takeDevice(s, c, slot.Device)
		}
	}
	c.Misaligned = grant.Nodes != grant.MemoryNodes
	s.Pods = append(s.Pods, &headroomv1.Pod{
		Namespace: p.Namespace, Name: p.Name, QosClass: "Guaranteed", Requests: limits, Limits: limits, Containers: []*headroomv1.Container{c},
	})
	return true
}

// Stop takes the pod at an index out of a snapshot, and frees what Start gave it.
func Stop(s *headroomv1.NodeSnapshot, index int) {
	c := s.GetPods()[index].GetContainers()[0]
	s.Pods = slices.Delete(s.Pods, index, index+1)
	cpus := parse(c.GetGrantedCpus())
	s.Cpus.Exclusive, s.Cpus.Shared = parse(s.GetCpus().GetExclusive()).Minus(cpus).String(), parse(s.GetCpus().GetShared()).Union(cpus).String()
	s.Kubelet.GrantableCpus, s.SharedPoolCpus = new(s.GetCpus().GetShared()), new(parse(s.GetSharedPoolCpus()).Union(cpus).String())
	for _, d := range s.GetDevices() {
		if slices.ContainsFunc(c.GetDevices(), func(own *headroomv1.DeviceAllocation) bool { return own.GetId() == d.GetId() }) {
			d.State, d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_FREE, headroomv1.DeviceState_DEVICE_STATE_FREE
		}
	}
	s.Kubelet.MemoryGroups = nil
	for _, account := range s.GetMemory() {
		account.SharedBytes, account.ExclusiveBytes = account.GetSharedBytes()+account.GetExclusiveBytes(), 0
	}
	for _, pod := range s.GetPods() {
		own := pod.GetContainers()[0]
		pinMemory(s, own, own.GetMemory()[0].GetBytes(), own.GetMemory()[0].GetNumaNodes())
	}
}

func parse(list string) cpuset.Set {
	set, _ := cpuset.Parse(list) // This package wrote it.
	return set
}

func takeCPUs(s *headroomv1.NodeSnapshot, c *headroomv1.Container, cpus cpuset.Set) {
	c.Cpus, c.GrantedCpus, c.EnforcedCpus = &headroomv1.CpuStates{Exclusive: cpus.String()}, cpus.String(), new(cpus.String())
	s.Cpus.Exclusive = parse(s.GetCpus().GetExclusive()).Union(cpus).String()
	s.Cpus.Shared = parse(s.GetCpus().GetShared()).Minus(cpus).String()
	s.Kubelet.GrantableCpus = new(s.GetCpus().GetShared())
	s.SharedPoolCpus = new(parse(s.GetSharedPoolCpus()).Minus(cpus).String())
}

func pinMemory(s *headroomv1.NodeSnapshot, c *headroomv1.Container, bytes int64, nodes []int32) {
	c.Memory = []*headroomv1.MemoryBlock{{Resource: amount.Memory, Bytes: bytes, NumaNodes: nodes}}
	for _, node := range nodes {
		account := s.GetMemory()[node]
		taken := min(bytes, account.GetSharedBytes())
		account.SharedBytes, account.ExclusiveBytes, bytes = account.GetSharedBytes()-taken, account.GetExclusiveBytes()+taken, bytes-taken
		others := slices.DeleteFunc(s.GetKubelet().GetMemoryGroups(), func(g *headroomv1.MemoryGroup) bool { return g.GetNumaNode() == node })
		s.Kubelet.MemoryGroups = slices.Insert(others, len(others), &headroomv1.MemoryGroup{NumaNode: node, Members: nodes})
	}
}

func takeDevice(s *headroomv1.NodeSnapshot, c *headroomv1.Container, id string) {
	d := s.GetDevices()[slices.IndexFunc(s.GetDevices(), func(d *headroomv1.Device) bool { return d.GetId() == id })]
	d.State, d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE, headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	c.Devices = append(c.Devices, &headroomv1.DeviceAllocation{Resource: d.GetResource(), Id: id, Device: id, NumaNodes: d.GetNumaNodes()})
}
