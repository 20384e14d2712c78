//go:build bench

package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	nodesPerRack  = 20
	nodesPerBlock = 5 * nodesPerRack
	nodesPerSpine = 5 * nodesPerBlock

	numaNodes    = 2
	coresPerNUMA = 24
	coresPerNode = numaNodes * coresPerNUMA
	gpusPerNUMA  = 4
	gpusPerNode  = numaNodes * gpusPerNUMA
	bytesPerNUMA = 512 << 30

	gpuResource = "nvidia.com/gpu"
	takenShare  = 0.6
)

// levelLabels names the node label of each level.
var levelLabels = map[string]string{
	"spine": "network.topology.kubernetes.io/spine",
	"block": "network.topology.kubernetes.io/block",
	"rack":  "example.com/rack",
}

// As on Linux, the second threads are numbered after all of the first. The
// static CPU Manager needs a reservation, which is the first core.
var (
	onlineCPUs   = cpuset.MustParse("0-95")
	numaCPUs     = [numaNodes]cpuset.Set{cpuset.MustParse("0-23,48-71"), cpuset.MustParse("24-47,72-95")}
	reservedCPUs = cpuset.Of(0, coresPerNode)
	coreLists    = func() (lists []string) {
		for core := range coresPerNode {
			lists = append(lists, cpuset.Of(core, core+coresPerNode).String())
		}
		return lists
	}()
)

// cluster is the truth from which both sides are told about nodes and pods.
type cluster struct {
	hosts   []*host
	random  *rand.Rand
	podCPUs func(*rand.Rand) int
	started int
}

type host struct {
	index int
	name  string
	// free leaves out the reserved CPUs.
	free cpuset.Set
	// tenants are by GPU, and nil where it is free.
	tenants [gpusPerNode]*tenant
}

// tenant is a pod with one GPU, and exclusive CPUs on the same NUMA node.
type tenant struct {
	name string
	cpus cpuset.Set
}

// change is a pod that went from a host or came to it.
type change struct {
	host   *host
	tenant *tenant
	gone   bool
}

func newCluster(spines int, podCPUs func(*rand.Rand) int) *cluster {
	c := &cluster{random: rand.New(rand.NewPCG(6, 6)), podCPUs: podCPUs}
	for i := range spines * nodesPerSpine {
		c.hosts = append(c.hosts, &host{index: i, name: fmt.Sprintf("node-%05d", i), free: onlineCPUs.Minus(reservedCPUs)})
	}
	gpus := c.random.Perm(len(c.hosts) * gpusPerNode)
	for _, gpu := range gpus[:int(takenShare*float64(len(gpus)))] {
		c.start(c.hosts[gpu/gpusPerNode], gpu%gpusPerNode)
	}
	return c
}

// start takes the lowest free cores, and leaves a CPU for every other free GPU.
func (c *cluster) start(h *host, gpu int) *tenant {
	numa := gpu / gpusPerNUMA
	count := min(c.podCPUs(c.random), h.free.Overlap(numaCPUs[numa])-(h.freeGPUs(numa)-1))
	var cpus []int
	for core := numa * coresPerNUMA; len(cpus) < count; core++ {
		for _, cpu := range []int{core, core + coresPerNode} {
			if h.free.Has(cpu) && len(cpus) < count {
				cpus = append(cpus, cpu)
			}
		}
	}
	c.started++
	pod := &tenant{name: fmt.Sprint("pod-", c.started), cpus: cpuset.Of(cpus...)}
	h.tenants[gpu] = pod
	h.free = h.free.Minus(pod.cpus)
	return pod
}

// churn changes one pod on each of so many hosts. Taken GPUs outnumber free
// ones, so they change less readily, which keeps their share where it began.
func (c *cluster) churn(hosts int) (changes []change) {
	for changed := map[*host]bool{}; len(changes) < hosts; {
		h := c.hosts[c.random.IntN(len(c.hosts))]
		gpu := c.random.IntN(gpusPerNode)
		switch pod := h.tenants[gpu]; {
		case changed[h]:
		case pod == nil:
			changes = append(changes, change{host: h, tenant: c.start(h, gpu)})
			changed[h] = true
		case c.random.Float64() < (1-takenShare)/takenShare:
			h.tenants[gpu] = nil
			h.free = h.free.Union(pod.cpus)
			changes = append(changes, change{host: h, tenant: pod, gone: true})
			changed[h] = true
		}
	}
	return changes
}

func (h *host) freeGPUs(numa int) (free int) {
	for _, pod := range h.tenants[numa*gpusPerNUMA:][:gpusPerNUMA] {
		if pod == nil {
			free++
		}
	}
	return free
}

// room is how many pods fit when each must lie on one NUMA node.
func (h *host) room(cpus, gpus int) (pods int) {
	for numa := range numaNodes {
		pods += min(h.free.Overlap(numaCPUs[numa])/cpus, h.freeGPUs(numa)/gpus)
	}
	return pods
}

func (h *host) labels() map[string]string {
	return map[string]string{
		levelLabels["spine"]: fmt.Sprint("spine-", h.index/nodesPerSpine),
		levelLabels["block"]: fmt.Sprint("block-", h.index/nodesPerBlock),
		levelLabels["rack"]:  fmt.Sprint("rack-", h.index/nodesPerRack),
		corev1.LabelHostname: h.name,
	}
}

func allocatable() map[string]string {
	return map[string]string{
		"cpu": strconv.Itoa(onlineCPUs.Len() - reservedCPUs.Len()), gpuResource: strconv.Itoa(gpusPerNode), "memory": "1020Gi", "pods": "110",
	}
}

func (p *tenant) requests() map[string]string {
	return map[string]string{"cpu": strconv.Itoa(p.cpus.Len()), "memory": "32Gi", gpuResource: "1"}
}

// snapshot shares no message with another, as one from the wire would not.
func (h *host) snapshot() *headroomv1.NodeSnapshot {
	reserved := reservedCPUs.String()
	free := h.free.String()
	pool := h.free.Union(reservedCPUs)
	s := &headroomv1.NodeSnapshot{
		Name: h.name, Labels: h.labels(), Scheduling: &headroomv1.Scheduling{},
		Machine:        &headroomv1.Machine{OnlineCpus: onlineCPUs.String(), Cores: slices.Clone(coreLists)},
		Cpus:           &headroomv1.CpuStates{Reserved: reserved, Shared: free, Exclusive: onlineCPUs.Minus(pool).String()},
		SharedPoolCpus: new(pool.String()),
		Kubelet: &headroomv1.Kubelet{
			Version: "v1.34.3", Allocatable: allocatable(), GrantableCpus: &free, PodsKnown: true,
			Policy: &headroomv1.KubeletPolicy{
				Source: "file", TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
				CpuManagerPolicy: "static", MemoryManagerPolicy: "None", ReservedSystemCpus: reserved,
			},
		},
	}
	for numa, set := range numaCPUs {
		id := int32(numa)
		cpus := set.String()
		distances := []int32{21, 21}
		distances[numa] = 10
		s.Machine.NumaNodes = append(s.Machine.NumaNodes, &headroomv1.NumaNode{Id: id, Cpus: cpus, MemoryBytes: bytesPerNUMA, Distances: distances})
		s.Machine.Sockets = append(s.Machine.Sockets, &headroomv1.CpuGroup{Id: id, Cpus: cpus})
		s.Memory = append(s.Memory, &headroomv1.MemoryAccount{NumaNode: id, Resource: "memory", TotalBytes: bytesPerNUMA, SharedBytes: bytesPerNUMA})
	}
	for gpu, pod := range h.tenants {
		device := h.device(gpu)
		s.Devices = append(s.Devices, device)
		if pod != nil {
			s.Pods = append(s.Pods, pod.holding(device))
		}
	}
	for core, list := range coreLists {
		if slices.ContainsFunc(h.tenants[:], func(p *tenant) bool { return p != nil && p.cpus.Has(core) != p.cpus.Has(core+coresPerNode) }) {
			s.SplitCores = append(s.SplitCores, list)
		}
	}
	return s
}

// device has an id that no other node's has, as NVIDIA's plugin gives.
func (h *host) device(gpu int) *headroomv1.Device {
	id := fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", h.index, gpu)
	numa := int32(gpu / gpusPerNUMA)
	root := gpu / 2 * 0x10
	state := headroomv1.DeviceState_DEVICE_STATE_FREE
	if h.tenants[gpu] != nil {
		state = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	}
	return &headroomv1.Device{
		Resource: gpuResource, Id: id, State: state, NumaNodes: []int32{numa}, PciAddress: fmt.Sprintf("0000:%02x:00.0", root+1+gpu%2),
		Attributes: map[string]string{"kind": "gpu", "vendor": "nvidia", "model": "H100", "memory": "80Gi", "pcieRoot": fmt.Sprintf("pci0000:%02x", root)},
		Slots:      []*headroomv1.DeviceSlot{{Id: id, State: state, NumaNodes: []int32{numa}}},
	}
}

func (p *tenant) holding(gpu *headroomv1.Device) *headroomv1.Pod {
	cpus := p.cpus.String()
	return &headroomv1.Pod{
		Namespace: "default", Name: p.name, QosClass: "Guaranteed", Requests: p.requests(), Limits: p.requests(),
		Containers: []*headroomv1.Container{{
			Name: "app", Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP,
			Cpus: &headroomv1.CpuStates{Exclusive: cpus}, GrantedCpus: cpus, EnforcedCpus: &cpus,
			Devices: []*headroomv1.DeviceAllocation{{Resource: gpuResource, Id: gpu.GetId(), Device: gpu.GetId(), NumaNodes: slices.Clone(gpu.GetNumaNodes())}},
		}},
	}
}
