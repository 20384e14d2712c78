package ui

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxDevicesInMatrix is the largest number of devices for which the page shows the paths between them.
const maxDevicesInMatrix = 16

type nodeView struct {
	Name string
	*headroomv1.Node
	Machine       *machine
	Totals        []bar
	NUMA, Devices figure.Table
}

func (s *site) nodePage(ctx context.Context, v *visit) (any, error) {
	n := &nodeView{Name: v.request.PathValue("name")}
	var err error
	v.Title = n.Name
	if n.Name != "" {
		n.Node, err = s.nodes.GetNode(ctx, &headroomv1.GetNodeRequest{Name: n.Name, At: v.Get("at")})
	}
	summary := n.GetSummary()
	for _, resource := range slices.Sorted(maps.Keys(summary.GetAllocatable())) {
		requested, known := summary.GetRequested()[resource]
		if !known || resource == "ephemeral-storage" {
			continue
		}
		if size := quantity(summary.GetAllocatable()[resource]); size > 0 {
			b := bar{Title: figure.Name(resource), Summary: figure.Amount(resource, quantity(requested)) + " of " + figure.Amount(resource, size)}
			b.add("allocated", "requested", min(size, quantity(requested)), size)
			n.Totals = append(n.Totals, b)
		}
	}
	snapshot := n.GetSnapshot()
	if snapshot == nil {
		return n, err
	}
	n.Machine = machineOf(snapshot, nil)
	n.NUMA = numaDistances(snapshot.GetMachine())
	if devices := len(snapshot.GetDevices()); devices > 1 && devices <= maxDevicesInMatrix {
		within, err := s.topologies.GetDistancesWithin(ctx, &headroomv1.GetDistancesWithinRequest{Name: n.Name, At: v.Get("at")})
		n.Devices = devicePaths(within)
		return n, err
	}
	return n, nil
}

func numaDistances(m *headroomv1.Machine) figure.Table {
	t := figure.Table{Title: "NUMA distances", Note: "10 is local.", Header: []string{"From"}, Names: 1}
	for _, node := range m.GetNumaNodes() {
		row := []string{fmt.Sprint("NUMA ", node.GetId())}
		for _, distance := range node.GetDistances() {
			row = append(row, fmt.Sprint(distance))
		}
		t.Header = append(t.Header, fmt.Sprint(node.GetId()))
		if len(row) > 2 {
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}

var pathNames = map[headroomv1.DevicePath]string{
	headroomv1.DevicePath_DEVICE_PATH_SAME_DEVICE:    "device",
	headroomv1.DevicePath_DEVICE_PATH_NVLINK:         "NVLink",
	headroomv1.DevicePath_DEVICE_PATH_PCIE_SWITCH:    "switch",
	headroomv1.DevicePath_DEVICE_PATH_PCIE_ROOT:      "root",
	headroomv1.DevicePath_DEVICE_PATH_NUMA_NODE:      "NUMA",
	headroomv1.DevicePath_DEVICE_PATH_SAME_SOCKET:    "socket",
	headroomv1.DevicePath_DEVICE_PATH_ACROSS_SOCKETS: "far",
	headroomv1.DevicePath_DEVICE_PATH_UNKNOWN:        "?",
}

func devicePaths(within *headroomv1.DistancesWithin) figure.Table {
	t := figure.Table{
		Title:  "Between devices",
		Header: []string{"Device"},
		Names:  1,
		Note:   "The nearest thing that two share: NVLink, a PCIe switch or root, a NUMA node or a socket. Far is across sockets.",
	}
	for i, d := range within.GetDevices() {
		row := make([]string, 1+len(within.GetDevices()))
		row[0] = fmt.Sprintf("%d: %s", i, d.GetId())
		t.Header = append(t.Header, fmt.Sprint(i))
		t.Rows = append(t.Rows, row)
	}
	for _, pair := range within.GetPairs() {
		path := pathNames[pair.GetPath()]
		t.Rows[pair.GetFrom()][1+pair.GetTo()] = path
		t.Rows[pair.GetTo()][1+pair.GetFrom()] = path
	}
	return t
}
