package nodereport

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// parsedNode is a snapshot as its parsed parts. It is immutable, and shares its parts with the node's earlier and later snapshots.
type parsedNode struct {
	inventory *parsedInventory
	// pods has the pods in order of name, and then the containers outside Kubernetes.
	pods     []*parsedPod
	state    []byte
	checksum int64
}

// Checksum implements model.Original.
func (n *parsedNode) Checksum() int64 { return n.checksum }

// originalOf returns nil for a report that is nil or made up.
func originalOf(r *model.Report) *parsedNode {
	if r == nil {
		return nil
	}
	parsed, _ := r.Original.(*parsedNode)
	return parsed
}

func (n *parsedNode) parts() nodeparts.Node {
	node := nodeparts.Node{State: n.state, Parts: []nodeparts.Part{n.inventory.Part}}
	for _, pod := range n.pods {
		node.Parts = append(node.Parts, pod.Part)
	}
	return node
}

func (n *parsedNode) size() int {
	bytes := len(n.state) + len(n.inventory.Body)
	for _, pod := range n.pods {
		bytes += len(pod.Body)
	}
	return bytes
}

// assembleStored is assemble for a state that needs no check.
func (n *parsedNode) assembleStored() (*model.Report, error) {
	state, err := nodeparts.NewStateReader(n.state, proto.Unmarshal)
	if err != nil {
		return nil, err
	}
	assembled, err := n.assemble(state)
	return assembled.report, err
}

// assembly is a report, with what checking it needs.
type assembly struct {
	report *model.Report
	cpus   cpuStates
	// managers is the state of the kubelet's resource managers. Its Memory and Slots are set even on a host without a kubelet.
	managers kubelet.State
	// memoryAddsUp is false if a memory account has a negative amount, or amounts that do not sum to its total.
	memoryAddsUp bool
}

// assemble builds the report of the node's parts in a state.
func (n *parsedNode) assemble(state *nodeparts.StateReader) (a assembly, err error) {
	inventory := n.inventory
	r := new(inventory.report)
	r.Original = n
	a.report = r
	a.cpus, err = parseCPUStates(state.Volatile)
	if err != nil {
		return a, err
	}
	r.CPUs = a.cpus.counts()
	r.Devices, a.managers.Slots = n.devices(state)
	a.managers.Memory, a.memoryAddsUp = inventory.readMemory(state)
	pods := n.modelPods(state)
	if err := state.Err(); err != nil {
		return a, err
	}
	if inventory.machine == nil {
		r.Object.Allocatable = hostAllocatable(r)
		return a, nil
	}

	r.Pods = pods
	a.managers.ReservedCPUs = a.cpus.reserved
	a.managers.FreeCPUs = a.cpus.grantable
	a.managers.PodCPUs = a.cpus.exclusive.Union(a.cpus.pooled)
	for _, outsideKubernetes := range n.pods[len(pods):] {
		a.managers.PodCPUs = a.managers.PodCPUs.Minus(outsideKubernetes.owned().unshared)
	}
	for _, group := range state.Volatile.GetKubelet().GetMemoryGroups() {
		a.managers.MemoryGroups = append(a.managers.MemoryGroups, kubelet.MemoryGroup{NUMANode: group.GetNumaNode(), Members: group.GetMembers()})
	}
	r.Kubelet = inventory.machine.InState(a.managers)
	return a, nil
}

func (inventory *parsedInventory) readMemory(state *nodeparts.StateReader) (accounts []kubelet.MemoryAccount, addsUp bool) {
	accounts = make([]kubelet.MemoryAccount, len(inventory.memory))
	addsUp = true
	for i, account := range inventory.memory {
		exclusive, unknown, shared := state.Memory(account.unreservedBytes)
		accounts[i] = kubelet.MemoryAccount{
			NUMANode:      account.numaNode,
			Resource:      account.resource,
			Allocatable:   exclusive + shared,
			Free:          shared,
			PartlyUnknown: unknown != 0,
		}
		inRange := min(exclusive, unknown, shared) >= 0 && max(exclusive, unknown, shared) <= maxBytes
		addsUp = addsUp && inRange && exclusive+unknown+shared == account.unreservedBytes
	}
	return accounts, addsUp
}

// modelPods returns the pods of Kubernetes, and reads all containers from the state.
func (n *parsedNode) modelPods(state *nodeparts.StateReader) []*model.Pod {
	pods := make([]*model.Pod, 0, len(n.pods))
	for _, parsed := range n.pods {
		hasCgroup := false
		for range parsed.containers {
			stored := state.Container()
			hasCgroup = hasCgroup || stored.EnforcedCpus != nil
		}
		if parsed.Kind != nodeparts.Pod {
			continue
		}
		pod := &parsed.pod
		if hasCgroup && pod.OnlyInPodResources {
			pod = new(*pod)
			pod.OnlyInPodResources = false
		}
		pods = append(pods, pod)
	}
	return pods
}

// cpuStates is a node's CPUs by state.
type cpuStates struct {
	reserved, exclusive, pooled, shared, unknown cpuset.Set
	// grantable is nil if the snapshot does not say what the CPU Manager can still grant.
	grantable *cpuset.Set
}

func parseCPUStates(s *headroomv1.NodeSnapshot) (cpuStates, error) {
	var lists cpuLists
	given := s.GetCpus()
	states := cpuStates{
		reserved:  lists.parse("cpus.reserved", given.GetReserved()),
		exclusive: lists.parse("cpus.exclusive", given.GetExclusive()),
		pooled:    lists.parse("cpus.pooled", given.GetPooled()),
		shared:    lists.parse("cpus.shared", given.GetShared()),
		unknown:   lists.parse("cpus.unknown", given.GetUnknown()),
	}
	switch k := s.GetKubelet(); {
	case k == nil || k.GrantableCpus == nil:
	case k.GetGrantableCpus() == given.GetShared():
		states.grantable = new(states.shared)
	default:
		states.grantable = new(lists.parse("kubelet.grantableCpus", k.GetGrantableCpus()))
	}
	return states, lists.err
}

func (c *cpuStates) counts() model.CPUCounts {
	return model.CPUCounts{
		Reserved:  c.reserved.Len(),
		Exclusive: c.exclusive.Len(),
		Pooled:    c.pooled.Len(),
		Shared:    c.shared.Len(),
		Unknown:   c.unknown.Len(),
	}
}

// cpuLists parses Linux CPU lists, and keeps the first error.
type cpuLists struct{ err error }

func (l *cpuLists) parse(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("%s: %w", field, err)
	}
	return cpus
}

// hostAllocatable returns what is allocatable on a host without a kubelet. Only cpusets reserve anything on such a host.
func hostAllocatable(r *model.Report) amount.Map {
	if r.NUMANodes == 0 {
		return nil
	}
	return amount.Map{
		amount.Pods:   model.MaxPods,
		amount.CPU:    int64(r.CPUs.Shared+r.CPUs.Unknown) * amount.PerCPU,
		amount.Memory: r.MemoryBytes,
	}
}
