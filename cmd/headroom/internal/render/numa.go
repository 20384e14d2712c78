package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	coresPerGroup = 8
	coresPerRow   = 6 * coresPerGroup
	barWidth      = 24
)

// state is how CPUs or memory are held, and the mark that stands for it.
type state struct {
	name string
	mark span
}

var (
	reserved  = state{"reserved", span{"r", blue}}
	exclusive = state{"exclusive", span{"#", magenta}}
	pooled    = state{"pooled", span{"p", cyan}}
	shared    = state{"shared", span{".", green}}
	unknown   = state{"unknown", span{"?", yellow}}
)

type cpusInState struct {
	state
	cpus cpuset.Set
}

// cpusOf parses a CPU list. It ignores errors, because the aggregator has checked every list.
func cpusOf(list string) cpuset.Set {
	cpus, _ := cpuset.Parse(list)
	return cpus
}

func (p *page) numaNodes(snapshot *headroomv1.NodeSnapshot) {
	machine := snapshot.Machine
	held := snapshot.Cpus
	if machine == nil {
		return
	}
	states := []cpusInState{
		{reserved, cpusOf(held.GetReserved())},
		{exclusive, cpusOf(held.GetExclusive())},
		{pooled, cpusOf(held.GetPooled())},
		{shared, cpusOf(held.GetShared())},
		{unknown, cpusOf(held.GetUnknown())},
	}
	var cores []cpuset.Set
	for _, core := range machine.Cores {
		cores = append(cores, cpusOf(core))
	}
	withoutNUMANode := cpusOf(machine.OnlineCpus)
	for _, numa := range machine.NumaNodes {
		cpus := cpusOf(numa.Cpus)
		withoutNUMANode = withoutNUMANode.Minus(cpus)
		distances := when(len(numa.Distances) > 1, "distances "+numbers(numa.Distances, " "))
		summary := join(", ", count(cpus.Len(), "CPU"), size(numa.MemoryBytes), distances)
		p.heading(fmt.Sprint("NUMA node ", numa.Id), text("  "+summary))
		p.cpus(cpus, cores, states)
		for _, account := range snapshot.Memory {
			if account.NumaNode == numa.Id && account.TotalBytes > 0 {
				p.memory(account)
			}
		}
	}
	if !withoutNUMANode.IsEmpty() {
		p.heading("NUMA node unknown", text("  "+count(withoutNUMANode.Len(), "CPU")))
		p.cpus(withoutNUMANode, cores, states)
	}
}

func label(name string) span { return textf("  %-15s", name) }

// cpus draws a column for each core and a row for each thread, then lists the CPUs in each state.
func (p *page) cpus(cpus cpuset.Set, cores []cpuset.Set, states []cpusInState) {
	var columns [][]int
	rest := cpus
	for _, core := range cores {
		if core.Overlap(rest) > 0 {
			columns = append(columns, slices.Collect(core.Intersect(rest).All()))
			rest = rest.Minus(core)
		}
	}
	for cpu := range rest.All() {
		columns = append(columns, []int{cpu})
	}
	title := "CPUs"
	for block := range slices.Chunk(columns, coresPerRow) {
		threads := 0
		for _, core := range block {
			threads = max(threads, len(core))
		}
		for thread := range threads {
			p.line(append([]span{label(title)}, threadRow(block, thread, states)...)...)
			title = ""
		}
	}
	for _, s := range states {
		if here := s.cpus.Intersect(cpus); !here.IsEmpty() {
			p.line(label(""), s.mark, textf(" %d %s: %s", here.Len(), s.name, here))
		}
	}
}

func threadRow(cores [][]int, thread int, states []cpusInState) []span {
	var row []span
	var drawn []int
	for i, core := range cores {
		if i > 0 && i%coresPerGroup == 0 {
			row = append(row, text(" "))
		}
		mark := text(" ")
		if thread < len(core) {
			mark = unknown.mark
			drawn = append(drawn, core[thread])
			if at := slices.IndexFunc(states, func(s cpusInState) bool { return s.cpus.Has(core[thread]) }); at >= 0 {
				mark = states[at].mark
			}
		}
		row = append(row, mark)
	}
	return append(append([]span{text("[")}, row...), text("] "), span{cpuset.Of(drawn...).String(), faint})
}

func (p *page) memory(account *headroomv1.MemoryAccount) {
	parts := []struct {
		state
		bytes int64
	}{
		{reserved, account.ReservedBytes},
		{exclusive, account.ExclusiveBytes},
		{shared, account.SharedBytes},
		{unknown, account.UnknownBytes},
	}
	bar := []span{label(account.Resource), text("[")}
	var figures []string
	var sum float64
	drawn := 0
	for _, part := range parts {
		if part.bytes <= 0 {
			continue
		}
		sum += float64(part.bytes)
		// Even a very small part gets one mark, unless the bar is full.
		end := min(barWidth, max(drawn+1, int(sum/float64(account.TotalBytes)*barWidth+0.5)))
		bar = append(bar, span{strings.Repeat(part.mark.text, end-drawn), part.mark.colour})
		figures = append(figures, size(part.bytes)+" "+part.name)
		drawn = end
	}
	p.line(append(bar, text("] "+strings.Join(figures, ", ")))...)
}
