package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Nodes returns a table with a row for each node.
func (s Style) Nodes(nodes []*headroomv1.Node) string {
	p := page{style: s}
	if len(nodes) == 0 {
		p.line(text("No nodes found."))
		return p.out.String()
	}
	var rows [][]span
	anyEstimated := false
	anyAllocatable := false
	for _, node := range nodes {
		anyEstimated = anyEstimated || node.GetSummary().GetRequestsEstimated()
		anyAllocatable = anyAllocatable || len(node.GetSummary().GetAllocatable()) > 0
		rows = append(rows, nodeRow(node))
	}
	p.table("", []string{"NAME", "STATUS", "NUMA", "CPU", "EXCLUSIVE", "MEMORY", "PODS", "POLICY", "DEVICES"}, rows)
	if anyAllocatable {
		p.line()
		p.line(span{"Amounts are requested/allocatable." + when(anyEstimated, " ~ marks an estimate from cgroups."), faint})
	}
	return p.out.String()
}

func nodeRow(node *headroomv1.Node) []span {
	summary := node.GetSummary()
	var cpus int32
	for _, n := range summary.GetCpus() {
		cpus += n
	}
	exclusive := when(cpus > 0, fmt.Sprint(summary.GetCpus()["exclusive"]))
	if summary.GetCpus()["unknown"] > 0 {
		exclusive = "unknown"
	}
	// Without an allocatable amount, a cell shows the size of the machine.
	cpu := requested(summary, "cpu")
	if cpu == "" && cpus > 0 {
		cpu = fmt.Sprint(cpus)
	}
	memory := requested(summary, "memory")
	if memory == "" && summary.GetMemoryBytes() > 0 {
		memory = size(summary.GetMemoryBytes())
	}
	pods := ""
	if summary.GetPods() > 0 || len(summary.GetAllocatable()) > 0 {
		pods = fmt.Sprint(summary.GetPods())
	}
	if summary.GetHeldPods() > 0 {
		pods += fmt.Sprintf(" +%d held", summary.GetHeldPods())
	}
	return []span{
		text(nodeName(node.Name, node.Sample)),
		status(node),
		text(when(summary.GetNumaNodes() > 0, fmt.Sprint(summary.GetNumaNodes()))),
		text(cpu),
		text(exclusive),
		text(memory),
		text(pods),
		text(summary.GetTopologyPolicy()),
		text(requestedOf(summary, func(name string) bool { return strings.Contains(name, "/") })),
	}
}

func status(node *headroomv1.Node) span {
	summary := node.GetSummary()
	problems := join(", ", when(node.Stale, "stale"), strings.Join(summary.GetConditions(), ", "),
		wrap("failed: ", strings.Join(summary.GetFailedSources(), " "), ""))
	switch {
	case problems != "":
		return span{problems, yellow}
	case summary.GetNumaNodes() == 0:
		return text("totals only")
	case len(summary.GetCpus()) == 0 && node.Snapshot == nil:
		return text("NUMA totals only")
	case !summary.GetHasKubelet():
		return text("no kubelet")
	}
	return span{"ok", green}
}

// requested returns "requested/allocatable" for a resource, or nothing if the node's allocatable amount is unknown.
func requested(summary *headroomv1.NodeSummary, name string) string {
	allocatable, known := summary.GetAllocatable()[name]
	if !known {
		return ""
	}
	used := amount(name, summary.Requested[name])
	isCPUOrMemory := name == "cpu" || name == "memory"
	switch {
	case len(summary.Requested) == 0 && len(summary.FailedSources) > 0:
		used = "?"
	case summary.RequestsEstimated && isCPUOrMemory:
		used = "~" + used
	}
	return used + "/" + amount(name, allocatable)
}

// requestedOf lists the wanted resources that the node has any of.
func requestedOf(summary *headroomv1.NodeSummary, wanted func(name string) bool) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(summary.GetAllocatable())) {
		if ratio := requested(summary, name); wanted(name) && ratio != "0/0" {
			parts = append(parts, name+" "+ratio+slotsNote(summary.GetSharedDevices()[name]))
		}
	}
	return strings.Join(parts, ", ")
}

// slotsNote follows an amount that counts the slots of some shared devices. It is empty if there are none.
func slotsNote(devices int32) string {
	switch devices {
	case 0:
		return ""
	case 1:
		return " slots of 1 device"
	}
	return fmt.Sprintf(" slots of %d devices", devices)
}

// DeletedNodes has a line for each node that was deleted.
func (s Style) DeletedNodes(nodes []*headroomv1.Node) string {
	p := &page{style: s}
	for _, node := range nodes {
		p.line(text("Deleted node " + node.GetName() + ". History keeps it."))
	}
	return p.out.String()
}
