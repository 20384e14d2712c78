//go:build bench

package fleet

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/e2e/internal/synthetic"
	"github.com/headroom/headroom/internal/cpuset"
)

const (
	nodesPerRack  = 20
	nodesPerBlock = 5 * nodesPerRack
	nodesPerSpine = 5 * nodesPerBlock

	gpuResource = "nvidia.com/gpu"
	takenShare  = 0.6
)

// levelLabels names the node label of each level.
var levelLabels = map[string]string{
	"spine": "network.topology.kubernetes.io/spine",
	"block": "network.topology.kubernetes.io/block",
	"rack":  "example.com/rack",
}

// fleetKind says what a cluster's nodes and pods are like.
type fleetKind struct {
	name string
	// Each rack has one of machines, and each node one of policies.
	machines []*machine
	policies []string
	// A resident pod has from leastCPUs to mostCPUs exclusive CPUs.
	leastCPUs, mostCPUs int
	// sidecars gives every pod a sidecar, including the pods that are asked about.
	sidecars bool
}

var (
	twoSockets = newMachine("H100", 2, 24, 4)

	likeFleet   = fleetKind{name: "like", machines: []*machine{twoSockets}, policies: []string{"single-numa-node"}, leastCPUs: 4, mostCPUs: 4}
	variedFleet = fleetKind{name: "varied", machines: []*machine{twoSockets}, policies: []string{"single-numa-node"}, leastCPUs: 1, mostCPUs: 22}
	mixedFleet  = fleetKind{
		name:      "mixed",
		machines:  []*machine{twoSockets, newMachine("H200", 2, 32, 4), newMachine("A100", 4, 16, 2), newMachine("L40S", 1, 32, 4)},
		policies:  []string{"none", "best-effort", "restricted", "single-numa-node"},
		leastCPUs: 1,
		mostCPUs:  22,
		sidecars:  true,
	}
)

// cluster is the truth from which both sides are told about nodes and pods.
type cluster struct {
	fleetKind
	hosts   []*host
	random  *rand.Rand
	started int
}

type host struct {
	*machine
	index  int
	name   string
	policy string
	// free leaves out the reserved CPUs.
	free cpuset.Set
	// tenants are by GPU, and nil where it is free.
	tenants []*tenant
	changes synthetic.Changes
}

// tenant is a pod with one GPU, and exclusive CPUs on the same NUMA node.
type tenant struct {
	name       string
	cpus       cpuset.Set
	hasSidecar bool
}

// change is a pod that went from a host or came to it.
type change struct {
	host   *host
	tenant *tenant
	gone   bool
}

func newCluster(spines int, kind fleetKind) *cluster {
	c := &cluster{fleetKind: kind, random: rand.New(rand.NewPCG(6, 6))}
	type hostGPU struct {
		host *host
		gpu  int
	}
	var gpus []hostGPU
	for i := range spines * nodesPerSpine {
		m := kind.machines[i/nodesPerRack%len(kind.machines)]
		h := &host{
			machine: m,
			index:   i,
			name:    fmt.Sprintf("node-%05d", i),
			policy:  kind.policies[i%len(kind.policies)],
			free:    m.online.Minus(m.reserved),
			tenants: make([]*tenant, len(m.numaCPUs)*m.gpusPerNUMA),
		}
		c.hosts = append(c.hosts, h)
		for gpu := range h.tenants {
			gpus = append(gpus, hostGPU{h, gpu})
		}
	}
	for _, at := range c.random.Perm(len(gpus))[:int(takenShare*float64(len(gpus)))] {
		c.start(gpus[at].host, gpus[at].gpu)
	}
	return c
}

// start takes the lowest free cores. It leaves a CPU for every other free GPU, and one for sidecars.
func (c *cluster) start(h *host, gpu int) *tenant {
	numa := gpu / h.gpusPerNUMA
	spare := h.free.Overlap(h.numaCPUs[numa]) - (h.freeGPUs(numa) - 1)
	if c.sidecars {
		spare--
	}
	count := min(c.leastCPUs+c.random.IntN(c.mostCPUs-c.leastCPUs+1), spare)
	var cpus []int
	for core := numa * h.coresPerNUMA; len(cpus) < count; core++ {
		for _, cpu := range []int{core, core + len(h.cores)} {
			if h.free.Has(cpu) && len(cpus) < count {
				cpus = append(cpus, cpu)
			}
		}
	}
	c.started++
	pod := &tenant{name: fmt.Sprint("pod-", c.started), cpus: cpuset.Of(cpus...), hasSidecar: c.sidecars}
	h.tenants[gpu] = pod
	h.free = h.free.Minus(pod.cpus)
	return pod
}

// churn changes one pod on each of so many hosts. Taken GPUs outnumber free
// ones, so they change less readily, which keeps their share where it began.
func (c *cluster) churn(hosts int) (changes []change) {
	for changed := map[*host]bool{}; len(changes) < hosts; {
		h := c.hosts[c.random.IntN(len(c.hosts))]
		gpu := c.random.IntN(len(h.tenants))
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
	for _, pod := range h.tenants[numa*h.gpusPerNUMA:][:h.gpusPerNUMA] {
		if pod == nil {
			free++
		}
	}
	return free
}

// admits returns how many of the pods that are asked about the host's resource managers admit.
func (h *host) admits() int {
	aligned := 0
	freeGPUs := 0
	for numa, cpus := range h.numaCPUs {
		aligned += min(h.free.Overlap(cpus)/memberCPUs, h.freeGPUs(numa)/memberGPUs)
		freeGPUs += h.freeGPUs(numa)
	}
	if h.policy == "none" || h.policy == "best-effort" {
		return min(h.free.Len()/memberCPUs, freeGPUs/memberGPUs)
	}
	// A pod fits on one NUMA node of every machine, so "restricted" demands one too.
	return aligned
}

// room is like admits, but also counts the CPU that sidecars request, as the scheduler does.
func (c *cluster) room(h *host) int {
	if !c.sidecars {
		return h.admits()
	}
	freeMilliCPUs := 1000 * h.free.Len()
	for _, pod := range h.tenants {
		if pod != nil {
			freeMilliCPUs -= sidecarMilliCPUs
		}
	}
	return min(h.admits(), freeMilliCPUs/(1000*memberCPUs+sidecarMilliCPUs))
}

func (h *host) labels() map[string]string {
	return map[string]string{
		levelLabels["spine"]: fmt.Sprint("spine-", h.index/nodesPerSpine),
		levelLabels["block"]: fmt.Sprint("block-", h.index/nodesPerBlock),
		levelLabels["rack"]:  fmt.Sprint("rack-", h.index/nodesPerRack),
		corev1.LabelHostname: h.name,
	}
}
