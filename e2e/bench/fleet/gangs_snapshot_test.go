//go:build bench

package fleet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	bytesPerNode     = 1024 << 30
	sidecarMilliCPUs = 100
)

var sidecarLimits = map[string]string{"cpu": fmt.Sprint(sidecarMilliCPUs, "m"), "memory": "1Gi"}

// machine is a type of node.
type machine struct {
	gpuModel                  string
	coresPerNUMA, gpusPerNUMA int
	online, reserved          cpuset.Set
	numaCPUs                  []cpuset.Set
	cores                     []string
}

// newMachine numbers the second threads after all of the first, as Linux does.
// The static CPU Manager needs a reservation, which is the first core.
func newMachine(gpuModel string, numaNodes, coresPerNUMA, gpusPerNUMA int) *machine {
	cores := numaNodes * coresPerNUMA
	m := &machine{
		gpuModel:     gpuModel,
		coresPerNUMA: coresPerNUMA,
		gpusPerNUMA:  gpusPerNUMA,
		reserved:     cpuset.Of(0, cores),
		numaCPUs:     make([]cpuset.Set, numaNodes),
	}
	for core := range cores {
		threads := cpuset.Of(core, core+cores)
		m.cores = append(m.cores, threads.String())
		m.online = m.online.Union(threads)
		m.numaCPUs[core/coresPerNUMA] = m.numaCPUs[core/coresPerNUMA].Union(threads)
	}
	return m
}

func (h *host) allocatable() map[string]string {
	return map[string]string{
		"cpu":       strconv.Itoa(h.online.Len() - h.reserved.Len()),
		"memory":    "1020Gi",
		"pods":      "110",
		gpuResource: strconv.Itoa(len(h.tenants)),
	}
}

func (p *tenant) requests() map[string]string {
	if p.hasSidecar {
		return map[string]string{"cpu": fmt.Sprint(1000*p.cpus.Len()+sidecarMilliCPUs, "m"), "memory": "33Gi", gpuResource: "1"}
	}
	return map[string]string{"cpu": strconv.Itoa(p.cpus.Len()), "memory": "32Gi", gpuResource: "1"}
}

// snapshot returns what the host's exporter would read.
func (h *host) snapshot() *headroomv1.NodeSnapshot {
	reserved := h.reserved.String()
	free := h.free.String()
	pool := h.free.Union(h.reserved)
	s := &headroomv1.NodeSnapshot{
		Name: h.name, Labels: h.labels(), Scheduling: &headroomv1.Scheduling{},
		Machine:        &headroomv1.Machine{OnlineCpus: h.online.String(), Cores: h.cores},
		Cpus:           &headroomv1.CpuStates{Reserved: reserved, Shared: free, Exclusive: h.online.Minus(pool).String()},
		SharedPoolCpus: new(pool.String()),
		Kubelet: &headroomv1.Kubelet{
			Version: "v1.34.3", Allocatable: h.allocatable(), GrantableCpus: &free, PodsKnown: true,
			Policy: &headroomv1.KubeletPolicy{
				Source: "file", TopologyManagerPolicy: h.policy, TopologyManagerScope: "container",
				CpuManagerPolicy: "static", MemoryManagerPolicy: "None", ReservedSystemCpus: reserved,
			},
		},
	}
	bytes := int64(bytesPerNode / len(h.numaCPUs))
	for numa, set := range h.numaCPUs {
		id := int32(numa)
		cpus := set.String()
		distances := slices.Repeat([]int32{21}, len(h.numaCPUs))
		distances[numa] = 10
		s.Machine.NumaNodes = append(s.Machine.NumaNodes, &headroomv1.NumaNode{Id: id, Cpus: cpus, MemoryBytes: bytes, Distances: distances})
		s.Machine.Sockets = append(s.Machine.Sockets, &headroomv1.CpuGroup{Id: id, Cpus: cpus})
		s.Memory = append(s.Memory, &headroomv1.MemoryAccount{NumaNode: id, Resource: "memory", TotalBytes: bytes, SharedBytes: bytes})
	}
	for gpu, pod := range h.tenants {
		device := h.device(gpu)
		s.Devices = append(s.Devices, device)
		if pod != nil {
			s.Pods = append(s.Pods, pod.holding(device, s))
		}
	}
	for core, list := range h.cores {
		if slices.ContainsFunc(h.tenants, func(p *tenant) bool { return p != nil && p.cpus.Has(core) != p.cpus.Has(core+len(h.cores)) }) {
			s.SplitCores = append(s.SplitCores, list)
		}
	}
	return s
}

// device has an id that no other node's has, as NVIDIA's plugin gives.
func (h *host) device(gpu int) *headroomv1.Device {
	id := fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", h.index, gpu)
	numa := int32(gpu / h.gpusPerNUMA)
	root := gpu / 2 * 0x10
	state := headroomv1.DeviceState_DEVICE_STATE_FREE
	if h.tenants[gpu] != nil {
		state = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	}
	return &headroomv1.Device{
		Resource: gpuResource, Id: id, State: state, NumaNodes: []int32{numa}, PciAddress: fmt.Sprintf("0000:%02x:00.0", root+1+gpu%2),
		Attributes: map[string]string{"kind": "gpu", "vendor": "nvidia", "model": h.gpuModel, "memory": "80Gi", "pcieRoot": fmt.Sprintf("pci0000:%02x", root)},
		Slots:      []*headroomv1.DeviceSlot{{Id: id, State: state, NumaNodes: []int32{numa}}},
	}
}

func (p *tenant) holding(gpu *headroomv1.Device, node *headroomv1.NodeSnapshot) *headroomv1.Pod {
	cpus := p.cpus.String()
	pod := &headroomv1.Pod{Namespace: "default", Name: p.name, QosClass: "Guaranteed", Requests: p.requests(), Limits: p.requests()}
	if p.hasSidecar {
		pod.Containers = append(pod.Containers, &headroomv1.Container{
			Name: "proxy", Kind: headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR, EnforcedCpus: node.SharedPoolCpus,
			Cpus: &headroomv1.CpuStates{Reserved: node.GetCpus().GetReserved(), Shared: node.GetCpus().GetShared()},
		})
	}
	pod.Containers = append(pod.Containers, &headroomv1.Container{
		Name: "app", Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP,
		Cpus: &headroomv1.CpuStates{Exclusive: cpus}, GrantedCpus: cpus, EnforcedCpus: &cpus,
		Devices: []*headroomv1.DeviceAllocation{{Resource: gpuResource, Id: gpu.GetId(), Device: gpu.GetId(), NumaNodes: gpu.GetNumaNodes()}},
	})
	return pod
}
