// Package sample builds synthetic nodes, for trying Headroom out, for purchase plans and for tests. Their
// pods get the resources that the kubelet model grants them.
package sample

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// GPU is the resource name of the GPUs.
const GPU = "nvidia.com/gpu"

const (
	gibibyte = 1 << 30
	// reservedBytes is reserved for the system on the first NUMA node. The first core is reserved too.
	reservedBytes  = gibibyte
	gpusPerRoot    = 2
	kubeletVersion = "v1.34.3"
	maxPods        = 110
)

// Machine describes a Kubernetes node with one NUMA node on each socket, the
// static CPU Manager and the Static Memory Manager.
type Machine struct {
	Labels map[string]string
	// NUMANodes is 2 when zero.
	NUMANodes int
	// SingleThreaded gives each core one thread, in place of two.
	SingleThreaded bool
	// Cores, MemoryGiB and GPUs are the amounts on each NUMA node.
	Cores, MemoryGiB, GPUs int
	GPUModel, GPUMemory    string
	// TopologyPolicy defaults to single-numa-node, and TopologyScope defaults to container.
	TopologyPolicy, TopologyScope string
}

// Snapshot returns the machine without pods. As on Linux, the cores' second threads are numbered after all first threads.
func (m Machine) Snapshot(name string) *headroomv1.NodeSnapshot {
	nodes := cmp.Or(m.NUMANodes, 2)
	cores := nodes * m.Cores
	cpusOf := func(core int) cpuset.Set {
		if m.SingleThreaded {
			return cpuset.Of(core)
		}
		return cpuset.Of(core, core+cores)
	}
	machine := &headroomv1.Machine{}
	s := &headroomv1.NodeSnapshot{
		Name:       name,
		Labels:     maps.Clone(m.Labels),
		Machine:    machine,
		Scheduling: &headroomv1.Scheduling{},
	}
	var online cpuset.Set
	for node := range nodes {
		var cpus cpuset.Set
		for core := node * m.Cores; core < (node+1)*m.Cores; core++ {
			machine.Cores = append(machine.Cores, cpusOf(core).String())
			cpus = cpus.Union(cpusOf(core))
		}
		online = online.Union(cpus)
		m.addNUMANode(s, int32(node), cpus, nodes)
	}
	machine.OnlineCpus = online.String()
	reserved := cpusOf(0)
	free := online.Minus(reserved)
	s.Cpus = &headroomv1.CpuStates{Reserved: reserved.String(), Shared: free.String()}
	s.SharedPoolCpus = new(online.String())
	s.Memory[0].ReservedBytes = reservedBytes
	s.Memory[0].SharedBytes = s.Memory[0].GetTotalBytes() - reservedBytes
	s.Kubelet = &headroomv1.Kubelet{
		Version:       kubeletVersion,
		GrantableCpus: new(free.String()),
		PodsKnown:     true,
		Policy: &headroomv1.KubeletPolicy{
			Source:                "file",
			TopologyManagerPolicy: cmp.Or(m.TopologyPolicy, "single-numa-node"),
			TopologyManagerScope:  cmp.Or(m.TopologyScope, "container"),
			CpuManagerPolicy:      "static",
			MemoryManagerPolicy:   "Static",
			ReservedSystemCpus:    reserved.String(),
		},
		Allocatable: map[string]string{
			amount.Pods:    fmt.Sprint(maxPods),
			amount.CPU:     fmt.Sprint(free.Len()),
			amount.Storage: "400Gi",
			amount.Memory:  amount.Format(amount.Memory, int64(nodes*m.MemoryGiB)*gibibyte-reservedBytes),
		},
	}
	if m.GPUs > 0 {
		s.Kubelet.Allocatable[GPU] = fmt.Sprint(nodes * m.GPUs)
	}
	return s
}

func (m Machine) addNUMANode(s *headroomv1.NodeSnapshot, id int32, cpus cpuset.Set, nodes int) {
	const local, remote = 10, 21
	bytes := int64(m.MemoryGiB) * gibibyte
	node := &headroomv1.NumaNode{Id: id, Cpus: cpus.String(), MemoryBytes: bytes}
	for range nodes {
		node.Distances = append(node.Distances, remote)
	}
	node.Distances[id] = local
	s.Machine.NumaNodes = append(s.Machine.NumaNodes, node)
	s.Machine.Sockets = append(s.Machine.Sockets, &headroomv1.CpuGroup{Id: id, Cpus: cpus.String()})
	s.Memory = append(s.Memory, &headroomv1.MemoryAccount{
		NumaNode:    id,
		Resource:    amount.Memory,
		TotalBytes:  bytes,
		SharedBytes: bytes,
	})
	m.addGPUs(s, id)
}

// addGPUs adds the GPUs of the NUMA node with an id.
func (m Machine) addGPUs(s *headroomv1.NodeSnapshot, id int32) {
	for i := range m.GPUs {
		gpu := fmt.Sprint("gpu", len(s.GetDevices()))
		root := int(id)*0x20 + i/gpusPerRoot*0x08
		attributes := map[string]string{
			"kind":     "gpu",
			"vendor":   "nvidia",
			"model":    m.GPUModel,
			"memory":   m.GPUMemory,
			"pcieRoot": fmt.Sprintf("pci0000:%02x", root),
		}
		maps.DeleteFunc(attributes, func(_, value string) bool { return value == "" })
		s.Devices = append(s.Devices, &headroomv1.Device{
			Resource:   GPU,
			Id:         gpu,
			State:      headroomv1.DeviceState_DEVICE_STATE_FREE,
			NumaNodes:  []int32{id},
			PciAddress: fmt.Sprintf("0000:%02x:00.0", root+1+i%gpusPerRoot),
			Attributes: attributes,
			Slots:      []*headroomv1.DeviceSlot{{Id: gpu, State: headroomv1.DeviceState_DEVICE_STATE_FREE, NumaNodes: []int32{id}}},
		})
	}
}
