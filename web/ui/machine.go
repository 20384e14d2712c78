package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// machine is a picture of a node.
type machine struct {
	Sockets []*socket
	// Elsewhere has the CPUs and the devices that are not on exactly one known NUMA node. It is nil if there are none.
	Elsewhere *numaNode
	owners
}

type socket struct {
	Name string
	NUMA []*numaNode
}

type numaNode struct {
	Name, Summary string
	// Cores has, for each core, a mark for each of its threads.
	Cores [][]mark
	// CPULists has the numbers of the CPUs that have each mark.
	CPULists []cpuList
	Memory   []bar
	Devices  []device
}

// mark is how a CPU thread, a device's slot or an owner's badge is drawn.
type mark struct{ Class, Letter, Title string }

// cpuList is the CPUs of one owner, or in one state.
type cpuList struct {
	Mark mark
	CPUs cpuset.Set
}

func cpusOf(list string) cpuset.Set {
	cpus, _ := cpuset.Parse(list) // A malformed list gives no CPUs to draw.
	return cpus
}

// machineOf draws a node that has a snapshot. It also marks what its held pods and the placements would get.
func machineOf(node *headroomv1.Node, placements []*headroomv1.Placement) *machine {
	m := &machine{owners: ownersOf(node, placements)}
	snapshot := node.GetSnapshot()
	numaNodes := snapshot.GetMachine().GetNumaNodes()
	otherCPUs := cpusOf(snapshot.GetMachine().GetOnlineCpus())
	for _, numa := range numaNodes {
		m.addNUMANode(node, numa)
		otherCPUs = otherCPUs.Minus(cpusOf(numa.GetCpus()))
	}
	elsewhere := m.drawCPUs(snapshot, otherCPUs)
	elsewhere.Name = "NUMA node unknown"
	for _, d := range snapshot.GetDevices() {
		hasDevice := func(numa *headroomv1.NumaNode) bool { return isOnlyOn(d.GetNumaNodes(), numa.GetId()) }
		if slices.ContainsFunc(numaNodes, hasDevice) {
			continue
		}
		elsewhere.Devices = append(elsewhere.Devices, m.deviceOf(node, d))
		if len(d.GetNumaNodes()) > 1 {
			elsewhere.Name = "NUMA node unknown, or several"
		}
	}
	if len(elsewhere.Cores)+len(elsewhere.Devices) > 0 {
		m.Elsewhere = elsewhere
	}
	return m
}

// isOnlyOn reports whether a list of NUMA nodes has this NUMA node and no other.
func isOnlyOn(numaNodes []int32, id int32) bool { return slices.Equal(numaNodes, []int32{id}) }

func (m *machine) addNUMANode(node *headroomv1.Node, numa *headroomv1.NumaNode) {
	snapshot := node.GetSnapshot()
	cpus := cpusOf(numa.GetCpus())
	n := m.drawCPUs(snapshot, cpus)
	n.Name = fmt.Sprint("NUMA node ", numa.GetId())
	for _, account := range snapshot.GetMemory() {
		if account.GetNumaNode() == numa.GetId() && account.GetTotalBytes() > 0 {
			n.Memory = append(n.Memory, m.memoryBar(account))
		}
	}
	for _, d := range snapshot.GetDevices() {
		if isOnlyOn(d.GetNumaNodes(), numa.GetId()) {
			n.Devices = append(n.Devices, m.deviceOf(node, d))
		}
	}
	name := socketName(snapshot.GetMachine(), cpus)
	at := slices.IndexFunc(m.Sockets, func(other *socket) bool { return other.Name == name })
	if at < 0 {
		at = len(m.Sockets)
		m.Sockets = append(m.Sockets, &socket{Name: name})
	}
	m.Sockets[at].NUMA = append(m.Sockets[at].NUMA, n)
}

// drawCPUs returns a NUMA node that has only its CPUs.
func (m *machine) drawCPUs(snapshot *headroomv1.NodeSnapshot, cpus cpuset.Set) *numaNode {
	n := &numaNode{CPULists: m.cpuLists(snapshot.GetCpus(), cpus)}
	if !cpus.IsEmpty() {
		n.Summary = count(cpus.Len(), "CPU")
	}
	for _, core := range coresOf(snapshot.GetMachine(), cpus) {
		var threads []mark
		for cpu := range core.All() {
			at := slices.IndexFunc(n.CPULists, func(list cpuList) bool { return list.CPUs.Has(cpu) })
			thread := n.CPULists[at].Mark
			thread.Title = fmt.Sprintf("CPU %d: %s", cpu, thread.Title)
			threads = append(threads, thread)
		}
		n.Cores = append(n.Cores, threads)
	}
	return n
}

// cpuLists puts each of some CPUs in exactly one list.
func (m *machine) cpuLists(states *headroomv1.CpuStates, cpus cpuset.Set) []cpuList {
	var lists []cpuList
	rest := cpus
	take := func(shown mark, wanted cpuset.Set) {
		taken := rest.Intersect(wanted)
		if taken.IsEmpty() {
			return
		}
		rest = rest.Minus(taken)
		at := slices.IndexFunc(lists, func(list cpuList) bool { return list.Mark == shown })
		if at < 0 {
			at = len(lists)
			lists = append(lists, cpuList{Mark: shown})
		}
		lists[at].CPUs = lists[at].CPUs.Union(taken)
	}
	take(mark{"reserved", "", "reserved for the system"}, cpusOf(states.GetReserved()))
	take(mark{"pooled", "p", "pooled"}, cpusOf(states.GetPooled()))
	for _, o := range m.drawn() {
		take(o.Mark, o.CPUs)
	}
	take(mark{"allocated", "", "exclusive, with no owner known"}, cpusOf(states.GetExclusive()))
	take(mark{"shared", "", "shared"}, cpusOf(states.GetShared()))
	take(mark{"unknown", "?", "unknown"}, rest)
	return lists
}

// coresOf splits some CPUs into cores. A CPU that is in no known core is a core of its own.
func coresOf(m *headroomv1.Machine, cpus cpuset.Set) []cpuset.Set {
	var cores []cpuset.Set
	rest := cpus
	for _, list := range m.GetCores() {
		core := cpusOf(list).Intersect(rest)
		if !core.IsEmpty() {
			cores = append(cores, core)
			rest = rest.Minus(core)
		}
	}
	for cpu := range rest.All() {
		cores = append(cores, cpuset.Of(cpu))
	}
	return cores
}

// socketName returns the heading under which a NUMA node with these CPUs is drawn.
func socketName(m *headroomv1.Machine, cpus cpuset.Set) string {
	if cpus.IsEmpty() {
		return "Without CPUs"
	}
	for _, socket := range m.GetSockets() {
		if cpusOf(socket.GetCpus()).Overlap(cpus) > 0 {
			return fmt.Sprint("Socket ", socket.GetId())
		}
	}
	return "Socket unknown"
}

func (m *machine) memoryBar(account *headroomv1.MemoryAccount) bar {
	size := func(bytes int64) string { return figure.Amount("memory", float64(bytes)) }
	b := bar{Title: "Memory", Summary: size(account.GetExclusiveBytes()) + " pinned of " + size(account.GetTotalBytes())}
	pinnedClass := "allocated"
	if pageSize, isHuge := strings.CutPrefix(account.GetResource(), "hugepages-"); isHuge {
		b.Title = "Huge pages of " + pageSize
		pinnedClass = "hugepages"
	}
	held := pinnedBytes(m.Held, account)
	if held > 0 {
		b.Summary += ", " + size(held) + " held"
	}
	if account.GetUnknownBytes() > 0 {
		b.Summary += ", " + size(account.GetUnknownBytes()) + " unknown"
	}
	add := func(class, label string, bytes int64) {
		b.add(class, label+" "+size(bytes), float64(bytes), float64(account.GetTotalBytes()))
	}
	add("reserved", "reserved", account.GetReservedBytes())
	add(pinnedClass, "pinned", account.GetExclusiveBytes())
	add("held", "held", held)
	add("new", "for the new pods", pinnedBytes(m.New, account))
	add("unknown", "unknown", account.GetUnknownBytes())
	return b
}

// pinnedBytes returns how much of an account some owners have. It leaves out memory that spans NUMA nodes,
// since the kubelet does not record how such memory is split.
func pinnedBytes(owners []*owner, account *headroomv1.MemoryAccount) int64 {
	var bytes int64
	for _, o := range owners {
		for _, block := range o.memory {
			if block.GetResource() == account.GetResource() && isOnlyOn(block.GetNumaNodes(), account.GetNumaNode()) {
				bytes += block.GetBytes()
			}
		}
	}
	return bytes
}
