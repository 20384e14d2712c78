package topologyinfo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Within measures between a node's NUMA nodes and between its devices, or
// those of them that are chosen. Its errors begin with the field.
func Within(s *headroomv1.NodeSnapshot, chosen []string) (*headroomv1.DistancesWithin, error) {
	devices, err := chosenDevices(s, chosen)
	if err != nil {
		return nil, err
	}
	within := &headroomv1.DistancesWithin{Node: s.GetName()}
	layout := layoutOf(s.GetMachine())
	for _, node := range s.GetMachine().GetNumaNodes() {
		within.NumaNodes = append(within.NumaNodes, &headroomv1.NumaDistances{Id: node.GetId(), Distances: node.GetDistances()})
	}
	var places []place
	unlinked := 0
	for _, d := range devices {
		own := placeOf(d, s.GetDevices())
		places = append(places, own)
		within.Devices = append(within.Devices, &headroomv1.LocatedDevice{
			Resource:   d.GetResource(),
			Id:         d.GetId(),
			PciAddress: d.GetPciAddress(),
			NumaNodes:  own.numa,
		})
		if a := d.GetAttributes(); a["kind"] == "gpu" && a["vendor"] == "nvidia" && a["partition"] == "" && a["nvlinks"]+a["nvlinkPeers"] == "" {
			unlinked++
		}
	}
	for i, a := range places {
		for j := i + 1; j < len(places); j++ {
			within.Pairs = append(within.Pairs, &headroomv1.DeviceDistance{
				From:         int32(i),
				To:           int32(j),
				Path:         layout.path(a, places[j]),
				NumaDistance: layout.distance(a.numa, places[j].numa),
			})
		}
	}
	if unlinked > 1 {
		within.Warnings = []string{fmt.Sprintf("%d NVIDIA GPUs tell of no NVLinks; only the exporter's NVML build can see them", unlinked)}
	}
	return within, nil
}

func chosenDevices(s *headroomv1.NodeSnapshot, chosen []string) ([]*headroomv1.Device, error) {
	matched := map[string]bool{}
	for _, word := range chosen {
		matched[word] = false
	}
	var devices []*headroomv1.Device
	for _, d := range s.GetDevices() {
		wanted := len(chosen) == 0
		for _, word := range []string{d.GetId(), d.GetPciAddress(), d.GetUuid(), d.GetResource(), d.GetAttributes()["kind"]} {
			if _, asked := matched[word]; asked && word != "" {
				matched[word] = true
				wanted = true
			}
		}
		if wanted {
			devices = append(devices, d)
		}
	}
	if i := slices.IndexFunc(chosen, func(word string) bool { return !matched[word] }); i >= 0 {
		return nil, fmt.Errorf("devices: %.100q is not the id, PCI address, UUID, resource or kind of a device of node %s", chosen[i], s.GetName())
	}
	if len(devices) > maxSide {
		return nil, fmt.Errorf("devices: %d are past the limit of %d for a matrix; choose some by id, PCI address, UUID, resource or kind", len(devices), maxSide)
	}
	return devices, nil
}

// place is where a device lies. What is unknown is empty.
type place struct {
	// physical is the PCI address of the device or, for a part, of its parent.
	address, physical string
	root              string
	bridges, peers    []string
	numa              []int32
}

func placeOf(d *headroomv1.Device, all []*headroomv1.Device) place {
	// A MIG instance is no PCI function, and lies where its GPU does.
	located := d
	if d.GetParent() != "" && d.GetAttributes()["pcieRoot"] == "" {
		if i := slices.IndexFunc(all, func(other *headroomv1.Device) bool {
			return other.GetPciAddress() == d.GetParent() && other.GetParent() == ""
		}); i >= 0 {
			located = all[i]
		}
	}
	list := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
	p := place{
		physical: cmp.Or(d.GetParent(), d.GetPciAddress()),
		numa:     d.GetNumaNodes(),
		root:     located.GetAttributes()["pcieRoot"],
		bridges:  list(located.GetAttributes()["pcieBridges"]),
	}
	if len(p.numa) == 0 {
		p.numa = located.GetNumaNodes()
	}
	if d.GetParent() == "" { // Parts of a GPU cannot use its NVLinks.
		p.address, p.peers = d.GetPciAddress(), list(d.GetAttributes()["nvlinkPeers"])
	}
	return p
}

// layout is a machine's NUMA nodes by id.
type layout struct {
	nodes []*headroomv1.NumaNode
	index map[int32]int
	// socket lacks the NUMA nodes that have no CPUs, or have some of several sockets.
	socket map[int32]int32
}

func layoutOf(m *headroomv1.Machine) layout {
	l := layout{nodes: m.GetNumaNodes(), index: map[int32]int{}, socket: map[int32]int32{}}
	// A list that cannot be read is empty, which leaves the socket unknown.
	sockets := make([]cpuset.Set, len(m.GetSockets()))
	for i, socket := range m.GetSockets() {
		sockets[i], _ = cpuset.Parse(socket.GetCpus())
	}
	for i, node := range l.nodes {
		l.index[node.GetId()] = i
		cpus, _ := cpuset.Parse(node.GetCpus())
		if own := slices.IndexFunc(sockets, cpus.Within); own >= 0 && !cpus.IsEmpty() {
			l.socket[node.GetId()] = m.GetSockets()[own].GetId()
		}
	}
	return l
}

func (l layout) path(a, b place) headroomv1.DevicePath {
	located := len(a.numa) > 0 && len(b.numa) > 0
	sameNUMA := slices.ContainsFunc(a.numa, func(id int32) bool { return slices.Contains(b.numa, id) })
	// A hypervisor may put the devices of all NUMA nodes under one root.
	sameRoot := a.root != "" && a.root == b.root && (sameNUMA || !located)
	switch {
	case a.physical != "" && a.physical == b.physical:
		return headroomv1.DevicePath_DEVICE_PATH_SAME_DEVICE
	case slices.Contains(a.peers, b.address) || slices.Contains(b.peers, a.address):
		return headroomv1.DevicePath_DEVICE_PATH_NVLINK
	// The first bridge is a root port, and the second the upstream port of a switch.
	case sameRoot && len(a.bridges) > 1 && len(b.bridges) > 1 && a.bridges[1] == b.bridges[1]:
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

// distance returns the longest either way, or 0 if any is unknown.
func (l layout) distance(a, b []int32) (longest int32) {
	for _, from := range a {
		for _, to := range b {
			i, knownFrom := l.index[from]
			j, knownTo := l.index[to]
			if !knownFrom || !knownTo || j >= len(l.nodes[i].GetDistances()) || i >= len(l.nodes[j].GetDistances()) {
				return 0
			}
			longest = max(longest, l.nodes[i].GetDistances()[j], l.nodes[j].GetDistances()[i])
		}
	}
	return longest
}
