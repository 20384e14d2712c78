package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Topologies lists the topologies, and then draws each one whose tree is in the response.
func (s Style) Topologies(list *headroomv1.ListTopologiesResponse) string {
	p := &page{style: s}
	var rows [][]span
	for _, t := range list.GetTopologies() {
		var levels []string
		for _, level := range t.GetLevels() {
			levels = append(levels, fmt.Sprintf("%s (%d)", level.GetName(), level.GetUnits()))
		}
		origin := "defined"
		if t.GetDetected() {
			origin = "detected"
		}
		rows = append(rows, []span{text(t.GetName()), text(origin), text(strings.Join(levels, " > "))})
	}
	p.table("", []string{"TOPOLOGY", "ORIGIN", "LEVELS"}, rows)
	for _, t := range list.GetTopologies() {
		if t.GetRoot() != nil {
			p.topology(t)
		}
	}
	return p.out.String()
}

// Topology shows the levels with their hops, latency and bandwidth, and then the tree with each unit's free resources.
func (s Style) Topology(t *headroomv1.Topology) string {
	p := &page{style: s}
	p.topology(t)
	return p.out.String()
}

func figures(link *headroomv1.Link) []span {
	return []span{text(when(link.GetHops() > 0, fmt.Sprint(link.GetHops()))), text(link.GetLatency()), text(link.GetBandwidth())}
}

func (p *page) topology(t *headroomv1.Topology) {
	var rows [][]span
	if across := figures(t.GetCluster()); slices.ContainsFunc(across, func(s span) bool { return s.text != "" }) {
		rows = append(rows, append([]span{text("(cluster)"), {}, {}, {}}, across...))
	}
	for _, level := range t.GetLevels() {
		rows = append(rows, append([]span{
			text(level.GetName()), text(level.GetNodeLabel()), textf("%d", level.GetUnits()),
			{when(level.GetUnlabelledNodes() > 0, count(level.GetUnlabelledNodes(), "node")), yellow},
		}, figures(level.GetLink())...))
	}
	p.titled("Levels of "+t.GetName(), []string{"LEVEL", "LABEL", "UNITS", "UNLABELLED", "HOPS", "LATENCY", "BANDWIDTH"}, rows)
	if t.GetDisconnected() {
		p.line(text("  No network link joins the units of the top level."))
	}

	root := t.GetRoot()
	header := []string{"UNIT", "LEVEL", "NODES"}
	resources := shownResources(root)
	for _, pod := range root.GetFits() {
		header = append(header, "FITS"+when(len(root.GetFits()) > 1, " "+pod.GetPod()))
	}
	for _, name := range resources {
		if name == "cpu" || name == "memory" {
			name = strings.ToUpper(name)
		}
		header = append(header, name)
	}
	rows = unitRows(root, cmp.Or(root.GetPath(), t.GetName()), "", resources)
	p.titled("Room, as free/allocatable"+when(root.GetSample(), " (has sample nodes)"), header, rows)
	if len(root.GetPartlyUnknown()) > 0 {
		p.line(span{"  +? marks a sum that leaves out nodes whose free amount is unknown.", faint})
	}
	if root.GetUnavailableNodes() > 0 {
		p.line(span{"  A node counts as out if it is cordoned, not ready, stale or without a kubelet. Its resources do not count as free.", faint})
	}
	if hidden := t.GetHiddenLevels(); len(hidden) > 0 {
		p.line(span{"  --depth " + hidden[0] + " draws the next level, and --unit PATH only one unit.", faint})
	}
	p.list("Warnings", t.GetWarnings())
}

// shownResources returns the resources that get a column: CPU, memory and devices. JSON output has the others too.
func shownResources(root *headroomv1.TopologyUnit) []string {
	resources := []string{"cpu", "memory"}
	for _, name := range slices.Sorted(maps.Keys(root.GetAllocatable())) {
		if strings.ContainsAny(name, "./") {
			resources = append(resources, name)
		}
	}
	return resources
}

// unitRows returns the rows of a unit and of all units below it.
// title is the first cell of the unit's row, and indent is the tree lines to the left of its children.
func unitRows(unit *headroomv1.TopologyUnit, title, indent string, resources []string) [][]span {
	rows := [][]span{unitRow(unit, title, resources)}
	for i, child := range unit.GetUnits() {
		branch := "├─ "
		below := "│  "
		if i == len(unit.GetUnits())-1 {
			branch = "└─ "
			below = "   "
		}
		name := child.GetName()
		if child.GetUnlabelled() {
			name = "(no label)"
		}
		rows = append(rows, unitRows(child, indent+branch+name, indent+below, resources)...)
	}
	return rows
}

func unitRow(unit *headroomv1.TopologyUnit, title string, resources []string) []span {
	name := text(title)
	if unit.GetUnlabelled() {
		name.colour = yellow
	}
	nodes := textf("%d", unit.GetNodes())
	if unit.GetUnavailableNodes() > 0 {
		nodes.text += fmt.Sprintf(" (%d out)", unit.GetUnavailableNodes())
	}
	row := []span{name, {unit.GetLevel(), faint}, nodes}
	for _, pod := range unit.GetFits() {
		fits := textf("%d", pod.GetCount())
		if pod.GetPossible() > pod.GetCount() {
			fits.text += fmt.Sprintf(" to %d", pod.GetPossible())
		}
		if pod.GetCount() > 0 {
			fits.colour = green
		}
		row = append(row, fits)
	}
	for _, resource := range resources {
		row = append(row, text(freeOfAllocatable(unit, resource)))
	}
	return row
}

// freeOfAllocatable returns "free/allocatable", with a question mark if the free amount of some nodes is unknown.
func freeOfAllocatable(unit *headroomv1.TopologyUnit, resource string) string {
	partlyUnknown := slices.Contains(unit.GetPartlyUnknown(), resource)
	allocatable, has := unit.GetAllocatable()[resource]
	if !has {
		return when(partlyUnknown, "?")
	}
	free := amount(resource, unit.GetFree()[resource]) + when(partlyUnknown, "+?")
	return free + "/" + amount(resource, allocatable)
}

// Findings lists each finding with its nodes, or says that there are none.
func (s Style) Findings(lint *headroomv1.LintTopologiesResponse) string {
	p := &page{style: s}
	for _, f := range lint.GetFindings() {
		grade := span{"error", red}
		if f.GetWarning() {
			grade = span{"warning", yellow}
		}
		p.line(grade, text(": "+join(": ", f.GetTopology(), f.GetMessage())))
		if f.GetNodeCount() > 0 {
			p.line(span{"  " + count(f.GetNodeCount(), "node") + ": " + someOf(f.GetNodes(), int(f.GetNodeCount())), faint})
		}
	}
	if len(lint.GetFindings()) == 0 {
		p.line(span{"Nothing found", green}, text(" in "+strings.Join(lint.GetTopologies(), ", ")+"."))
	}
	return p.out.String()
}
