package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ownerHues is how many the style sheet has. A letter tells the owners of one hue apart.
const ownerHues = 6

// machine is a picture of a node.
type machine struct {
	Sockets []*socket
	// Elsewhere is the devices that lie on no one NUMA node.
	Elsewhere []device
	// Owners have something of their own, and Sharers nothing.
	Owners, Sharers []*owner
}

type socket struct {
	Name string
	NUMA []*numaNode
}

type numaNode struct {
	ID      int32
	Summary string
	// Cores has the threads of each.
	Cores   [][]mark
	Memory  []bar
	Devices []device
}

// mark is a thread, or an owner's badge.
type mark struct{ Class, Letter, Title string }

type device struct {
	Name, Detail, State string
	Owners              []mark
}

type owner struct {
	mark
	Name, CPUs, Memory, Devices, Requests string
	Notes                                 []string
	cpus                                  cpuset.Set
	devices                               []*headroomv1.DeviceAllocation
}

func cpusOf(list string) cpuset.Set {
	cpus, _ := cpuset.Parse(list) // What is malformed is not drawn.
	return cpus
}

// machineOf also draws what some placements would be granted.
func machineOf(s *headroomv1.NodeSnapshot, placements []*headroomv1.Placement) *machine {
	m := &machine{}
	for _, p := range placements {
		o := &owner{Name: p.GetPod(), mark: mark{"new", "+", p.GetPod() + " would get this"}}
		for _, c := range p.GetContainers() {
			o.add(c.GetCpus(), c.GetMemory(), c.GetDevices())
		}
		o.add("", nil, p.GetDevices())
		m.Owners = append(m.Owners, o)
	}
	for _, pod := range s.GetPods() {
		m.addOwner(pod.GetNamespace()+"/"+pod.GetName(), pod, len(placements))
	}
	for _, c := range s.GetContainers() {
		m.addOwner(c.GetName(), &headroomv1.Pod{Containers: []*headroomv1.Container{c}}, len(placements))
	}
	for _, node := range s.GetMachine().GetNumaNodes() {
		m.addNUMANode(s, node)
	}
	for _, d := range s.GetDevices() {
		if len(d.GetNumaNodes()) != 1 || !slices.ContainsFunc(s.GetMachine().GetNumaNodes(), func(n *headroomv1.NumaNode) bool { return n.GetId() == d.GetNumaNodes()[0] }) {
			m.Elsewhere = append(m.Elsewhere, m.deviceOf(d))
		}
	}
	return m
}

func (o *owner) add(cpus string, memory []*headroomv1.MemoryBlock, devices []*headroomv1.DeviceAllocation) {
	o.cpus = o.cpus.Union(cpusOf(cpus))
	o.devices = append(o.devices, devices...)
	for _, block := range memory {
		o.Memory = strings.TrimPrefix(fmt.Sprintf("%s, %s on %s", o.Memory, figure.Amount("memory", float64(block.GetBytes())), strings.Trim(fmt.Sprint(block.GetNumaNodes()), "[]")), ", ")
	}
	for _, d := range devices {
		o.Devices = strings.TrimSpace(o.Devices + " " + d.GetId())
	}
	o.CPUs = o.cpus.String()
}

func (m *machine) addOwner(name string, pod *headroomv1.Pod, placed int) {
	o := &owner{Name: name}
	o.add(pod.GetExclusiveCpus(), pod.GetMemory(), nil)
	for _, resource := range []string{"cpu", "memory"} {
		if text := pod.GetRequests()[resource]; text != "" {
			o.Requests = strings.TrimPrefix(o.Requests+", "+figure.Phrase(resource, quantity(text)), ", ")
		}
	}
	for _, c := range pod.GetContainers() {
		o.add(c.GetCpus().GetExclusive(), c.GetMemory(), c.GetDevices())
		o.add(c.GetCpus().GetPooled(), nil, nil)
		if c.GetDrift() {
			o.Notes = append(o.Notes, fmt.Sprintf("drift: %s runs on %s", c.GetName(), c.GetEnforcedCpus()))
		}
		if c.GetMisaligned() {
			o.Notes = append(o.Notes, c.GetName()+" spans NUMA nodes")
		}
		if c.GetFinished() && (c.GetCpus().GetExclusive() != "" || len(c.GetDevices()) > 0) {
			o.Notes = append(o.Notes, c.GetName()+" has finished, and keeps its grant")
		}
	}
	if o.CPUs+o.Memory+o.Devices == "" && o.Notes == nil {
		m.Sharers = append(m.Sharers, o)
		return
	}
	const letters = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	at := len(m.Owners) - placed
	o.mark = mark{fmt.Sprint("owner", at%ownerHues), string(letters[at%len(letters)]), name}
	m.Owners = append(m.Owners, o)
}

func (m *machine) addNUMANode(s *headroomv1.NodeSnapshot, node *headroomv1.NumaNode) {
	cpus := cpusOf(node.GetCpus())
	states := s.GetCpus()
	reserved := cpusOf(states.GetReserved())
	exclusive := cpusOf(states.GetExclusive())
	pooled := cpusOf(states.GetPooled())
	shared := cpusOf(states.GetShared())
	n := &numaNode{ID: node.GetId(), Summary: fmt.Sprintf("%d of %s shared", shared.Overlap(cpus), count(cpus.Len(), "CPU"))}
	for _, core := range s.GetMachine().GetCores() {
		var threads []mark
		for cpu := range cpusOf(core).Intersect(cpus).All() {
			thread := mark{"unknown", "?", "unknown"}
			switch at := slices.IndexFunc(m.Owners, func(o *owner) bool { return o.cpus.Has(cpu) }); {
			case reserved.Has(cpu):
				thread = mark{"reserved", "", "reserved for the system"}
			case pooled.Has(cpu):
				thread = mark{"pooled", "p", "pooled"}
			case at >= 0:
				thread = m.Owners[at].mark
			case exclusive.Has(cpu):
				thread = mark{"allocated", "", "exclusive, with no owner known"}
			case shared.Has(cpu):
				thread = mark{"shared", "", "shared"}
			}
			thread.Title = fmt.Sprintf("CPU %d: %s", cpu, thread.Title)
			threads = append(threads, thread)
		}
		if threads != nil {
			n.Cores = append(n.Cores, threads)
		}
	}
	for _, account := range s.GetMemory() {
		if account.GetNumaNode() == node.GetId() && account.GetTotalBytes() > 0 {
			n.Memory = append(n.Memory, memoryBar(account))
		}
	}
	for _, d := range s.GetDevices() {
		if slices.Equal(d.GetNumaNodes(), []int32{node.GetId()}) {
			n.Devices = append(n.Devices, m.deviceOf(d))
		}
	}
	name := map[bool]string{true: "Without CPUs", false: "Socket unknown"}[cpus.IsEmpty()]
	if at := slices.IndexFunc(s.GetMachine().GetSockets(), func(g *headroomv1.CpuGroup) bool { return cpusOf(g.GetCpus()).Overlap(cpus) > 0 }); at >= 0 {
		name = fmt.Sprint("Socket ", s.GetMachine().GetSockets()[at].GetId())
	}
	at := slices.IndexFunc(m.Sockets, func(other *socket) bool { return other.Name == name })
	if at < 0 {
		at = len(m.Sockets)
		m.Sockets = append(m.Sockets, &socket{Name: name})
	}
	m.Sockets[at].NUMA = append(m.Sockets[at].NUMA, n)
}

func memoryBar(a *headroomv1.MemoryAccount) bar {
	size := func(bytes int64) string { return figure.Amount("memory", float64(bytes)) }
	b := bar{Title: a.GetResource(), Summary: size(a.GetExclusiveBytes()) + " pinned of " + size(a.GetTotalBytes())}
	for i, bytes := range []int64{a.GetReservedBytes(), a.GetExclusiveBytes(), a.GetUnknownBytes()} {
		b.add([]string{"reserved", "allocated", "unknown"}[i], []string{"reserved ", "pinned ", "unknown "}[i]+size(bytes), float64(bytes), float64(a.GetTotalBytes()))
	}
	return b
}

func (m *machine) deviceOf(d *headroomv1.Device) device {
	attributes := d.GetAttributes()
	shown := device{
		Name:   d.GetId(),
		State:  word(d.GetState(), 2),
		Detail: strings.Join(strings.Fields(cmp.Or(attributes["model"], d.GetResource())+" "+attributes["memory"]+" "+strings.TrimPrefix(d.GetPciAddress(), d.GetId())), " "),
	}
	for _, o := range m.Owners {
		if slices.ContainsFunc(o.devices, func(own *headroomv1.DeviceAllocation) bool {
			return own.GetResource() == d.GetResource() && cmp.Or(own.GetDevice(), own.GetId()) == d.GetId()
		}) {
			shown.Owners = append(shown.Owners, o.mark)
		}
	}
	return shown
}
