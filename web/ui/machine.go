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

// ownerHues is the number of owner colours in the style sheet. Owners with the same colour have different letters.
const ownerHues = 6

// machine is a picture of a node.
type machine struct {
	Sockets []*socket
	// Elsewhere lists the devices that are not on exactly one known NUMA node.
	Elsewhere []device
	// Owners have exclusive CPUs, pinned memory, devices or a note. Sharers are the other pods and containers.
	Owners, Sharers []*owner
}

type socket struct {
	Name string
	NUMA []*numaNode
}

type numaNode struct {
	ID      int32
	Summary string
	// Cores has, for each core, a mark for each of its threads.
	Cores   [][]mark
	Memory  []bar
	Devices []device
}

// mark is how a CPU thread or an owner's badge is drawn.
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
	cpus, _ := cpuset.Parse(list) // A malformed list gives no CPUs to draw.
	return cpus
}

// machineOf draws a node from its snapshot. It also marks the CPUs, memory and devices that the placements would get.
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
		hasDevice := func(node *headroomv1.NumaNode) bool { return isOnlyOn(d, node) }
		if !slices.ContainsFunc(s.GetMachine().GetNumaNodes(), hasDevice) {
			m.Elsewhere = append(m.Elsewhere, m.deviceOf(d))
		}
	}
	return m
}

// isOnlyOn reports whether a device is on this NUMA node and on no other.
func isOnlyOn(d *headroomv1.Device, node *headroomv1.NumaNode) bool {
	return slices.Equal(d.GetNumaNodes(), []int32{node.GetId()})
}

func (o *owner) add(cpus string, memory []*headroomv1.MemoryBlock, devices []*headroomv1.DeviceAllocation) {
	o.cpus = o.cpus.Union(cpusOf(cpus))
	o.devices = append(o.devices, devices...)
	for _, block := range memory {
		if o.Memory != "" {
			o.Memory += ", "
		}
		numaNodes := strings.Trim(fmt.Sprint(block.GetNumaNodes()), "[]")
		o.Memory += figure.Amount("memory", float64(block.GetBytes())) + " on " + numaNodes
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
		hasGrant := c.GetCpus().GetExclusive() != "" || len(c.GetDevices()) > 0
		if c.GetFinished() && hasGrant {
			o.Notes = append(o.Notes, c.GetName()+" has finished, and keeps its grant")
		}
	}
	ownsSomething := o.CPUs != "" || o.Memory != "" || o.Devices != ""
	if !ownsSomething && o.Notes == nil {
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
			at := slices.IndexFunc(m.Owners, func(o *owner) bool { return o.cpus.Has(cpu) })
			switch {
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
		if isOnlyOn(d, node) {
			n.Devices = append(n.Devices, m.deviceOf(d))
		}
	}
	name := socketName(s.GetMachine(), cpus)
	at := slices.IndexFunc(m.Sockets, func(other *socket) bool { return other.Name == name })
	if at < 0 {
		at = len(m.Sockets)
		m.Sockets = append(m.Sockets, &socket{Name: name})
	}
	m.Sockets[at].NUMA = append(m.Sockets[at].NUMA, n)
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

func memoryBar(a *headroomv1.MemoryAccount) bar {
	size := func(bytes int64) string { return figure.Amount("memory", float64(bytes)) }
	b := bar{Title: a.GetResource(), Summary: size(a.GetExclusiveBytes()) + " pinned of " + size(a.GetTotalBytes())}
	add := func(class, label string, bytes int64) {
		b.add(class, label+" "+size(bytes), float64(bytes), float64(a.GetTotalBytes()))
	}
	add("reserved", "reserved", a.GetReservedBytes())
	add("allocated", "pinned", a.GetExclusiveBytes())
	add("unknown", "unknown", a.GetUnknownBytes())
	return b
}

func (m *machine) deviceOf(d *headroomv1.Device) device {
	attributes := d.GetAttributes()
	model := cmp.Or(attributes["model"], d.GetResource())
	// The PCI address is left out when it is the same as the ID.
	address := strings.TrimPrefix(d.GetPciAddress(), d.GetId())
	details := strings.Fields(model + " " + attributes["memory"] + " " + address)
	shown := device{Name: d.GetId(), State: word(d.GetState(), 2), Detail: strings.Join(details, " ")}
	isThisDevice := func(a *headroomv1.DeviceAllocation) bool {
		return a.GetResource() == d.GetResource() && cmp.Or(a.GetDevice(), a.GetId()) == d.GetId()
	}
	for _, o := range m.Owners {
		if slices.ContainsFunc(o.devices, isThisDevice) {
			shown.Owners = append(shown.Owners, o.mark)
		}
	}
	return shown
}
