package render

import (
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Pending lists the waiting work by cause.
func (s Style) Pending(list *headroomv1.ListPendingResponse) string {
	p := &page{style: s}
	switch {
	case len(list.Groups) > 0:
	case list.Complete:
		p.line(span{"No pod or queued workload waits.", green})
	default:
		p.line(span{"It is unknown whether anything waits.", yellow})
	}
	for _, group := range list.Groups {
		p.pendingGroup(group)
	}
	p.list("Warnings", list.Warnings)
	return p.out.String()
}

// pendingGroup writes a table for each distinct explanation among a cause's workloads, with that explanation below it.
func (p *page) pendingGroup(group *headroomv1.PendingGroup) {
	totals := join(", ", count(group.WorkloadCount, "workload"), count(group.Pods, "pod"), figure.Demand(group.Demand))
	p.heading(strings.ToUpper(group.Title), text(": "+totals))
	type explanation struct{ message, remedy string }
	var explanations []explanation
	rowsOf := map[explanation][][]span{}
	for _, w := range group.Workloads {
		key := explanation{message: w.Message, remedy: w.Remedy}
		if rowsOf[key] == nil {
			explanations = append(explanations, key)
		}
		rowsOf[key] = append(rowsOf[key], []span{
			text(w.Namespace),
			text(w.Workload),
			textf("%d", w.Pods),
			text(figure.Age(w.Age)),
			text(figure.Demand(w.Demand)),
		})
	}
	for i, key := range explanations {
		if i > 0 {
			p.line()
		}
		p.table("  ", []string{"NAMESPACE", "WORKLOAD", "PODS", "AGE", "REQUESTS"}, rowsOf[key])
		p.line(span{"  Why: ", faint}, text(key.message))
		p.line(span{"  What helps: ", faint}, text(key.remedy))
	}
	if omitted := int(group.WorkloadCount) - len(group.Workloads); omitted > 0 {
		p.line(span{"  And " + count(omitted, "newer workload") + "; raise --limit.", faint})
	}
}

// pendingWorkload explains one workload that waits as a whole.
func (p *page) pendingWorkload(w *headroomv1.PendingWorkload) {
	kueueWorkload := when(w.Workload != "Workload/"+w.KueueWorkload, wrap(" (Workload/", w.KueueWorkload, ")"))
	p.heading(w.Namespace+"/"+w.Workload, text(kueueWorkload+": "), span{w.Title, yellow}, text(wrap(", ", figure.Age(w.Age), "")))
	if w.StatusMessage != "" {
		p.line(span{"  Its status says: ", faint}, text(w.StatusMessage))
	}
	p.line(text("  " + w.Message))
	p.line(span{"  What helps: ", faint}, text(w.Remedy))
}
