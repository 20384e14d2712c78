package message

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// deviceLocation says where in a machine a device is. An unknown field is empty.
type deviceLocation struct {
	// address is empty for a part of a device. physical is the PCI address of the device, or of a part's parent.
	address, physical string
	root              string
	bridges, peers    []string
	numa              []int32
}

func locateDevice(d *headroomv1.Device, all []*headroomv1.Device) deviceLocation {
	// A MIG instance is not a PCI function, so it takes the location of its GPU.
	located := d
	if d.GetParent() != "" && d.GetAttributes()["pcieRoot"] == "" {
		i := slices.IndexFunc(all, func(other *headroomv1.Device) bool {
			return other.GetPciAddress() == d.GetParent() && other.GetParent() == ""
		})
		if i >= 0 {
			located = all[i]
		}
	}
	list := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
	p := deviceLocation{
		physical: cmp.Or(d.GetParent(), d.GetPciAddress()),
		numa:     d.GetNumaNodes(),
		root:     located.GetAttributes()["pcieRoot"],
		bridges:  list(located.GetAttributes()["pcieBridges"]),
	}
	if len(p.numa) == 0 {
		p.numa = located.GetNumaNodes()
	}
	if d.GetParent() == "" { // Parts of a GPU cannot use its NVLinks.
		p.address = d.GetPciAddress()
		p.peers = list(d.GetAttributes()["nvlinkPeers"])
	}
	return p
}

// numaLayout has a machine's NUMA nodes. Its maps are keyed by the id of a NUMA node.
type numaLayout struct {
	nodes []*headroomv1.NumaNode
	index map[int32]int
	// socket has no entry for a NUMA node without CPUs, or with CPUs of several sockets.
	socket map[int32]int32
}

func numaLayoutOf(m *headroomv1.Machine) numaLayout {
	l := numaLayout{nodes: m.GetNumaNodes(), index: map[int32]int{}, socket: map[int32]int32{}}
	// A list that cannot be read is empty, which leaves the socket unknown.
	sockets := make([]cpuset.Set, len(m.GetSockets()))
	for i, socket := range m.GetSockets() {
		sockets[i], _ = cpuset.Parse(socket.GetCpus())
	}
	for i, node := range l.nodes {
		l.index[node.GetId()] = i
		cpus, _ := cpuset.Parse(node.GetCpus())
		at := slices.IndexFunc(sockets, cpus.Within)
		if at >= 0 && !cpus.IsEmpty() {
			l.socket[node.GetId()] = m.GetSockets()[at].GetId()
		}
	}
	return l
}

// path returns the closest connection that two devices have.
func (l numaLayout) path(a, b deviceLocation) headroomv1.DevicePath {
	located := len(a.numa) > 0 && len(b.numa) > 0
	sameNUMA := slices.ContainsFunc(a.numa, func(id int32) bool { return slices.Contains(b.numa, id) })
	// A hypervisor may put the devices of all NUMA nodes under one root.
	sameRoot := a.root != "" && a.root == b.root && (sameNUMA || !located)
	// The first bridge is a root port, and the second is the upstream port of a switch.
	sameSwitch := len(a.bridges) > 1 && len(b.bridges) > 1 && a.bridges[1] == b.bridges[1]
	switch {
	case a.physical != "" && a.physical == b.physical:
		return headroomv1.DevicePath_DEVICE_PATH_SAME_DEVICE
	case slices.Contains(a.peers, b.address) || slices.Contains(b.peers, a.address):
		return headroomv1.DevicePath_DEVICE_PATH_NVLINK
	case sameRoot && sameSwitch:
		return headroomv1.DevicePath_DEVICE_PATH_PCIE_SWITCH
	case sameRoot:
		return headroomv1.DevicePath_DEVICE_PATH_PCIE_ROOT
	case sameNUMA:
		return headroomv1.DevicePath_DEVICE_PATH_NUMA_NODE
	case !located:
		return headroomv1.DevicePath_DEVICE_PATH_UNKNOWN
	}
	sockets := map[int32]bool{}
	for _, id := range slices.Concat(a.numa, b.numa) {
		socket, known := l.socket[id]
		if !known {
			return headroomv1.DevicePath_DEVICE_PATH_UNKNOWN
		}
		sockets[socket] = true
	}
	if len(sockets) == 1 {
		return headroomv1.DevicePath_DEVICE_PATH_SAME_SOCKET
	}
	return headroomv1.DevicePath_DEVICE_PATH_ACROSS_SOCKETS
}

// distance returns the longest distance between two sets of NUMA nodes in either direction, or 0 if any distance is unknown.
func (l numaLayout) distance(a, b []int32) (longest int32) {
	for _, from := range a {
		for _, to := range b {
			i, knownFrom := l.index[from]
			j, knownTo := l.index[to]
			if !knownFrom || !knownTo {
				return 0
			}
			if j >= len(l.nodes[i].GetDistances()) || i >= len(l.nodes[j].GetDistances()) {
				return 0
			}
			longest = max(longest, l.nodes[i].GetDistances()[j], l.nodes[j].GetDistances()[i])
		}
	}
	return longest
}
