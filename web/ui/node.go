package ui

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxDevicesInMatrix is the largest number of devices for which the page shows the paths between them.
const maxDevicesInMatrix = 16

type nodeView struct {
	Name string
	*headroomv1.Node
	// Machine is nil for a node without an exporter.
	Machine *machine
	Totals  []bar
	Held    []*owner

	SharedGPUs, Declared, NUMA, Devices figure.Table
}

func (s *site) nodePage(ctx context.Context, v *visit) (any, error) {
	n := &nodeView{Name: v.request.PathValue("name")}
	v.Title = n.Name
	var err error
	n.Node, err = s.nodes.GetNode(ctx, &headroomv1.GetNodeRequest{Name: n.Name, At: v.Get("at")})
	if err != nil {
		return n, err
	}
	v.warn(n.GetWarnings())
	n.Totals = requestedBars(n.GetSummary())
	n.SharedGPUs = sharedGPUs(n.GetVgpuCards())
	for _, pod := range n.GetHeldPods() {
		n.Held = append(n.Held, heldPodOwner(pod))
	}
	snapshot := n.GetSnapshot()
	if snapshot == nil {
		return n, nil
	}
	n.Machine = machineOf(n.Node, nil)
	n.NUMA = numaDistances(snapshot.GetMachine())
	n.Declared = figure.Table{
		Title:  "Declared resources",
		Header: []string{"Resource", "Amount or members", "NUMA node", "Attributes"},
		Rows:   declaredRows(snapshot.GetDeclaredResources(), ""),
		Names:  4,
	}
	if devices := len(snapshot.GetDevices()); devices > 1 && devices <= maxDevicesInMatrix {
		within, err := s.topologies.GetDistancesWithin(ctx, &headroomv1.GetDistancesWithinRequest{Name: n.Name, At: v.Get("at")})
		n.Devices = devicePaths(within)
		return n, err
	}
	return n, nil
}

// requestedBars returns a bar for each resource of which it is known how much pods have requested.
func requestedBars(summary *headroomv1.NodeSummary) []bar {
	var bars []bar
	for _, resource := range slices.Sorted(maps.Keys(summary.GetAllocatable())) {
		text, known := summary.GetRequested()[resource]
		requested := quantity(text)
		size := quantity(summary.GetAllocatable()[resource])
		if !known || size == 0 || resource == "ephemeral-storage" {
			continue
		}
		b := bar{Title: figure.Name(resource), Summary: figure.Amount(resource, requested) + " of " + figure.Amount(resource, size)}
		if summary.GetSharedDevices()[resource] > 0 {
			b.Summary += " slots"
		}
		b.add("allocated", "requested", min(size, requested), size)
		bars = append(bars, b)
	}
	return bars
}

func sharedGPUs(uses []*headroomv1.VGPUCardUse) figure.Table {
	t := figure.Table{
		Title:  "Shared GPUs",
		Note:   "What the scheduler of HAMi or Volcano has given to pods.",
		Header: []string{"GPU", "Resource", "Pods", "Slots", "Memory (MiB)", "Cores (%)"},
		Names:  3,
	}
	for _, use := range uses {
		card := use.GetCard()
		name := strings.TrimSpace(card.GetUuid() + " " + card.GetModel())
		if card.GetUnhealthy() {
			name += ", unhealthy"
		}
		if card.GetCordoned() {
			name += ", cordoned"
		}
		t.Rows = append(t.Rows, []string{
			name,
			card.GetResource(),
			strings.Join(use.GetPods(), ", "),
			figure.CardUse(use, use.GetUsedSlots(), card.GetSlots()),
			figure.CardUse(use, use.GetUsedMemoryMib(), card.GetMemoryMib()),
			figure.CardUse(use, use.GetUsedCores(), card.GetCores()),
		})
	}
	return t
}

// declaredRows returns a row for each resource and for each resource inside it. prefix is the path of their parent.
func declaredRows(resources []*headroomv1.DeclaredResource, prefix string) [][]string {
	var rows [][]string
	for _, r := range resources {
		amounts := slices.Clone(r.GetMembers())
		for _, span := range r.GetRanges() {
			amounts = append(amounts, fmt.Sprintf("%d-%d", span.GetFirst(), span.GetLast()))
		}
		if r.GetScalar() != "" {
			amounts = append(amounts, r.GetScalar())
		}
		numa := "unknown"
		if r.NumaNode != nil {
			numa = fmt.Sprint(r.GetNumaNode())
		}
		name := prefix + r.GetName()
		rows = append(rows, []string{name, strings.Join(amounts, ", "), numa, labels.Set(r.GetAttributes()).String()})
		rows = append(rows, declaredRows(r.GetChildren(), name+"/")...)
	}
	return rows
}

func numaDistances(m *headroomv1.Machine) figure.Table {
	t := figure.Table{Title: "NUMA distances", Note: "As the firmware gives them. 10 is a NUMA node's distance to its own memory.", Header: []string{"From"}, Names: 1}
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
		Note:   "The closest link between two devices: NVLink, a PCIe switch, a PCIe root, a NUMA node or a socket. Far is across sockets.",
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
