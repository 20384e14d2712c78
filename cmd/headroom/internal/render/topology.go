package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Topologies lists them all, and then draws those that have their trees.
func (s Style) Topologies(list *headroomv1.ListTopologiesResponse) string {
	p := &page{style: s}
	var rows [][]span
	for _, t := range list.GetTopologies() {
		var levels []string
		for _, level := range t.GetLevels() {
			levels = append(levels, fmt.Sprintf("%s (%d)", level.GetName(), level.GetUnits()))
		}
		rows = append(rows, []span{text(t.GetName()), text(cmp.Or(when(t.GetDetected(), "detected"), "defined")), text(strings.Join(levels, " > "))})
	}
	p.table("", []string{"TOPOLOGY", "ORIGIN", "LEVELS"}, rows)
	for _, t := range list.GetTopologies() {
		if t.GetRoot() != nil {
			p.topology(t)
		}
	}
	return p.out.String()
}

// Topology gives the levels with their figures, and the tree with the room in each unit.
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
		p.line(text("  Nothing joins the units of the top level."))
	}

	root := t.GetRoot()
	header := []string{"UNIT", "LEVEL", "NODES"}
	resources := shownResources(root)
	for _, pod := range root.GetFits() {
		header = append(header, "FITS"+when(len(root.GetFits()) > 1, " "+pod.GetPod()))
	}
	for _, name := range resources {
		header = append(header, cmp.Or(when(name == "cpu" || name == "memory", strings.ToUpper(name)), name))
	}
	rows = unitRows(root, cmp.Or(root.GetPath(), t.GetName()), "", resources)
	p.titled("Room, as free/allocatable"+when(root.GetSample(), " (has sample nodes)"), header, rows)
	if len(root.GetPartlyUnknown()) > 0 {
		p.line(span{"  +? leaves out nodes that do not tell what is free.", faint})
	}
	if root.GetUnavailableNodes() > 0 {
		p.line(span{"  Nodes that are out are cordoned, not ready, stale or without a kubelet, and add nothing to what is free.", faint})
	}
	if hidden := t.GetHiddenLevels(); len(hidden) > 0 {
		p.line(span{"  --depth " + hidden[0] + " draws the next level, and --unit PATH only one unit.", faint})
	}
	p.list("Warnings", t.GetWarnings())
}

// shownResources is CPUs, memory and devices. JSON has the others too.
func shownResources(root *headroomv1.TopologyUnit) []string {
	devices := slices.DeleteFunc(slices.Sorted(maps.Keys(root.GetAllocatable())), func(name string) bool { return !strings.ContainsAny(name, "./") })
	return append([]string{"cpu", "memory"}, devices...)
}

// unitRows takes the unit's own first cell, and the lines to the left of its children's.
func unitRows(u *headroomv1.TopologyUnit, title, lines string, resources []string) [][]span {
	row := []span{
		{title, colour(when(u.GetUnlabelled(), string(yellow)))}, {u.GetLevel(), faint},
		textf("%d%s", u.GetNodes(), when(u.GetUnavailableNodes() > 0, fmt.Sprintf(" (%d out)", u.GetUnavailableNodes()))),
	}
	for _, pod := range u.GetFits() {
		row = append(row, span{fmt.Sprint(pod.GetCount(), when(pod.GetPossible() > pod.GetCount(), fmt.Sprintf(" to %d", pod.GetPossible()))), colour(when(pod.GetCount() > 0, string(green)))})
	}
	for _, name := range resources {
		total, has := u.GetAllocatable()[name]
		unknown := slices.Contains(u.GetPartlyUnknown(), name)
		row = append(row, text(cmp.Or(when(has, amount(name, u.GetFree()[name])+when(unknown, "+?")+"/"+amount(name, total)), when(unknown, "?"))))
	}
	rows := [][]span{row}
	for i, child := range u.GetUnits() {
		branch := "├─ "
		below := "│  "
		if i == len(u.GetUnits())-1 {
			branch = "└─ "
			below = "   "
		}
		rows = append(rows, unitRows(child, lines+branch+cmp.Or(when(child.GetUnlabelled(), "(no label)"), child.GetName()), lines+below, resources)...)
	}
	return rows
}

// Findings gives each with its nodes, or says that there are none.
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
