package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Distances describes the path between two nodes. For more nodes it draws a matrix of letters, with a legend for the letters.
func (s Style) Distances(d *headroomv1.Distances) string {
	p := &page{style: s}
	nodes := d.GetNodes()
	where := text(" in topology " + d.GetTopology() + when(d.GetSample(), " (has sample nodes)"))
	if len(d.GetPairs()) == 1 {
		pair := d.GetPairs()[0]
		p.heading(pair.GetFrom()+" to "+pair.GetTo(), where)
		values := append([]span{text(join(" ", commonLevel(pair), wrap("(", pair.GetUnit(), ")")))}, knownFigures(pair.GetLink())...)
		var rows [][]span
		for i, name := range []string{"common level", "hops", "latency", "bandwidth"} {
			rows = append(rows, []span{text(name), values[i]})
		}
		p.table("  ", nil, rows)
		return p.out.String()
	}
	keys := map[[4]span]string{}
	cells := newMatrix(len(nodes))
	var legend [][]span
	for _, pair := range d.GetPairs() {
		meaning := [4]span(append([]span{text(commonLevel(pair))}, knownFigures(pair.GetLink())...))
		if keys[meaning] == "" {
			keys[meaning] = letters(len(keys))
			legend = append(legend, append([]span{text(keys[meaning])}, meaning[:]...))
		}
		cells.set(slices.Index(nodes, pair.GetFrom()), slices.Index(nodes, pair.GetTo()), keys[meaning])
	}
	p.heading(count(len(nodes), "node"), where)
	var rowHeadings [][]span
	for _, node := range nodes {
		rowHeadings = append(rowHeadings, []span{text(node)})
	}
	p.matrix([]string{"NODE"}, rowHeadings, cells)
	p.line()
	p.table("  ", []string{"KEY", "COMMON LEVEL", "HOPS", "LATENCY", "BANDWIDTH"}, legend)
	return p.out.String()
}

func commonLevel(pair *headroomv1.NodeDistance) string {
	level := cmp.Or(pair.GetLevel(), "none")
	if pair.GetUncertain() {
		level += ", or lower: a label is missing"
	}
	if pair.GetDisconnected() {
		level += ", and no path"
	}
	return level
}

func knownFigures(link *headroomv1.Link) []span {
	all := figures(link)
	for i, figure := range all {
		if figure.text == "" {
			all[i] = span{"unknown", faint}
		}
	}
	return all
}

// letters returns element n of the sequence a, b, ... z, aa, ab, and so on.
func letters(n int) string {
	last := string(rune('a' + n%26))
	if n < 26 {
		return last
	}
	return letters(n/26-1) + last
}

// matrix is a square, symmetric table of cells.
type matrix [][]span

func newMatrix(side int) matrix {
	m := make(matrix, side)
	for i := range m {
		m[i] = make([]span, side)
		m[i][i] = span{".", faint}
	}
	return m
}

func (m matrix) set(i, j int, cell string) {
	if min(i, j) >= 0 && max(i, j) < len(m) {
		m[i][j] = text(cell)
		m[j][i] = text(cell)
	}
}

// matrix heads its columns with the rows' numbers, since names would make it too wide.
func (p *page) matrix(header []string, rowHeadings [][]span, cells matrix) {
	header = append([]string{"#"}, header...)
	var rows [][]span
	for i, heading := range rowHeadings {
		header = append(header, strconv.Itoa(i+1))
		rows = append(rows, slices.Concat([]span{{strconv.Itoa(i + 1), faint}}, heading, cells[i]))
	}
	p.table("  ", header, rows)
}

var devicePaths = map[headroomv1.DevicePath]struct{ key, meaning string }{
	headroomv1.DevicePath_DEVICE_PATH_SAME_DEVICE:    {"same", "parts of one device"},
	headroomv1.DevicePath_DEVICE_PATH_NVLINK:         {"nvlink", "NVLink, directly or through NVSwitches"},
	headroomv1.DevicePath_DEVICE_PATH_PCIE_SWITCH:    {"switch", "under one PCIe switch"},
	headroomv1.DevicePath_DEVICE_PATH_PCIE_ROOT:      {"root", "under one PCIe root complex"},
	headroomv1.DevicePath_DEVICE_PATH_NUMA_NODE:      {"numa", "on one NUMA node"},
	headroomv1.DevicePath_DEVICE_PATH_SAME_SOCKET:    {"socket", "on different NUMA nodes of one socket"},
	headroomv1.DevicePath_DEVICE_PATH_ACROSS_SOCKETS: {"across", "across sockets"},
	headroomv1.DevicePath_DEVICE_PATH_UNKNOWN:        {"?", "unknown"},
}

// Within gives a matrix for a node's NUMA nodes and one for its devices.
func (s Style) Within(w *headroomv1.DistancesWithin) string {
	p := &page{style: s}
	header := []string{"NUMA NODE"}
	var rows [][]span
	for _, node := range w.GetNumaNodes() {
		row := []span{textf("%d", node.GetId())}
		for i := range w.GetNumaNodes() {
			row = append(row, text("?"))
			if i < len(node.GetDistances()) {
				row[i+1] = textf("%d", node.GetDistances()[i])
			}
		}
		header = append(header, fmt.Sprint(node.GetId()))
		rows = append(rows, row)
	}
	remark := ", where 10 is local"
	if rows == nil {
		remark = ": unknown"
	}
	p.heading("NUMA distances of "+nodeName(w.GetNode(), w.GetSample()), text(remark))
	p.table("  ", header, rows)

	cells := newMatrix(len(w.GetDevices()))
	used := map[headroomv1.DevicePath]bool{}
	for _, pair := range w.GetPairs() {
		used[pair.GetPath()] = true
		cells.set(int(pair.GetFrom()), int(pair.GetTo()), devicePaths[pair.GetPath()].key)
	}
	var rowHeadings, legend [][]span
	for _, d := range w.GetDevices() {
		rowHeadings = append(rowHeadings, []span{
			text(d.GetResource()),
			text(d.GetId()),
			text(when(d.GetPciAddress() != d.GetId(), d.GetPciAddress())),
			text(cmp.Or(numbers(d.GetNumaNodes(), ","), "?")),
		})
	}
	p.heading("Paths between devices", text(when(rowHeadings == nil, ": it has no devices")))
	p.matrix([]string{"RESOURCE", "ID", "ADDRESS", "NUMA"}, rowHeadings, cells)
	for _, path := range slices.Sorted(maps.Keys(used)) {
		legend = append(legend, []span{text(devicePaths[path].key), {devicePaths[path].meaning, faint}})
	}
	if legend != nil {
		p.line()
	}
	p.table("  ", nil, legend)
	p.list("Warnings", w.GetWarnings())
	return p.out.String()
}
