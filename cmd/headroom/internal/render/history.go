package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Allocations returns a table with a row for each allocation.
func (s Style) Allocations(list *headroomv1.ListAllocationsResponse) string {
	p := &page{style: s}
	if len(list.GetAllocations()) == 0 {
		p.line(text(figure.NoAllocations(list.GetCoverage())))
	}
	watched := slices.ContainsFunc(list.GetAllocations(), (*headroomv1.Allocation).GetFromCluster)
	var rows [][]span
	for _, a := range list.GetAllocations() {
		until := text(moment(a.GetEndedAt()))
		if a.GetEndedAt() == nil {
			until = span{"still has it", green}
		}
		var ids []string
		for _, d := range a.GetDevices() {
			ids = append(ids, d.GetId())
		}
		source := "exporter"
		if a.GetFromCluster() {
			source = "cluster"
		}
		rows = append(rows, []span{
			text(moment(a.GetStartedAt())),
			until,
			text(a.GetNode()),
			text(join("/", a.GetNamespace(), a.GetPod())),
			text(a.GetCpus()),
			text(numbers(a.GetNumaNodes(), ",")),
			text(strings.Join(ids, " ")),
			text(when(watched, source)),
		})
	}
	p.table("", []string{"FROM", "UNTIL", "NODE", "OWNER", "CPUS", "NUMA", "DEVICES", "TOLD BY"}, rows)
	if list.GetNextPageToken() != "" {
		p.line(span{"There are more: narrow the question, or raise --limit.", faint})
	}
	p.list("Warnings", list.GetWarnings())
	return p.out.String()
}

// Changes returns a table with a row for each change.
func (s Style) Changes(list *headroomv1.ListChangesResponse) string {
	p := &page{style: s}
	total := len(list.GetChanges()) + int(list.GetOmitted())
	title := count(total, "change")
	if total == 0 && list.GetCoverage() == headroomv1.HistoryCoverage_HISTORY_COVERAGE_NONE {
		title = "Unknown changes"
	}
	p.heading(title, text(" from "+moment(list.GetSince())+" to "+moment(list.GetUntil())))
	if total == 0 {
		p.line(text(figure.NoChanges(list.GetCoverage())))
	}
	var rows [][]span
	for _, c := range list.GetChanges() {
		rows = append(rows, []span{
			text(c.GetNode()),
			text(enumWord(c.GetKind(), "CHANGE_KIND_")),
			text(c.GetSubject()),
			text(cmp.Or(c.GetBefore(), "-")),
			text(cmp.Or(c.GetAfter(), "-")),
		})
	}
	p.table("", []string{"NODE", "KIND", "SUBJECT", "BEFORE", "AFTER"}, rows)
	if list.GetOmitted() > 0 {
		p.line(span{count(list.GetOmitted(), "change") + " are left out: ask about one --node.", faint})
	}
	p.list("Warnings", list.GetWarnings())
	return p.out.String()
}
