package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxReportRows limits each table, so that the report fits on a few screens.
const maxReportRows = 40

// Report shows the findings of a capacity report, and then its tables.
func (s Style) Report(report *headroomv1.Report) string {
	p := &page{style: s}
	p.heading("Capacity report" + when(report.GetSample(), " (sample)"))
	p.line(span{figure.Period(report), faint})
	p.heading("Findings")
	if len(report.GetFindings()) == 0 {
		p.line(text("  " + figure.NoFindings(report)))
	}
	for i, finding := range report.GetFindings() {
		p.line(textf("  %d. %s", i+1, finding.GetText()))
	}
	for _, t := range figure.TablesOf(report).All() {
		p.figures(t, maxReportRows)
	}
	p.list("Warnings", report.GetWarnings())
	return p.out.String()
}

// Outcome says how a scenario changes the fleet, whether all fits, and what to buy.
func (s Style) Outcome(o *headroomv1.Outcome) string {
	p := &page{style: s}
	advice := o.GetAdvice()
	if len(o.GetFindings()) > 0 && o.GetVerdict() != advice.GetVerdict() {
		p.safety(o.GetVerdict(), "this change")
	}
	p.drainFindings(o.GetFindings())
	if len(advice.GetPlacements()) == 0 && advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS {
		p.heading("No pod needs a new place.")
	} else {
		p.verdict(advice)
	}
	p.updates(advice.GetUpdates())
	p.line(textf("The fleet goes from %s to %d, and %s must start again.",
		count(o.GetNodesBefore(), "node"), o.GetNodesAfter(), count(o.GetDisplaced(), "pod")))
	if o.GetDrained() > 0 {
		p.line(textf("Under the new policy, the changed nodes alone would take back %d of their %s.",
			o.GetTakenBack(), count(o.GetDrained(), "pod")))
	}
	isUnchanged := func(c *headroomv1.CapacityChange) bool { return c.GetBefore() == c.GetAfter() }
	p.amountChanges("Capacity", slices.DeleteFunc(slices.Clone(o.GetCapacity()), isUnchanged))
	p.amountChanges("Free on the nodes that take pods", o.GetFree())
	var more []string
	for _, copies := range o.GetMoreCopies() {
		more = append(more, fmt.Sprintf("%d more like %s", copies.GetCount(), copies.GetPod()))
	}
	p.list("Room left afterwards, for each pod alone and apart from quotas", more)
	p.list("Displaced pods that have no place", firstLines(o.GetUnplacedPods()))
	p.list("Pods that the changed nodes would not take back", firstLines(o.GetNotTakenBack()))
	if advice.GetUnplaced() > 0 {
		p.rejections("Why not", advice.GetRejections())
	}
	p.list("May fail", firstLines(Doubts(advice.GetPlacements())))
	var ways []string
	for _, purchase := range o.GetPurchases() {
		var parts []string
		for _, nodes := range purchase.GetNodes() {
			parts = append(parts, fmt.Sprintf("%s like %s (%s)", count(nodes.GetCount(), "node"), nodes.GetLike(), nodes.GetDescription()))
		}
		way := strings.Join(parts, " and ")
		if doubts := purchase.GetDoubts(); len(doubts) > 0 {
			way += "; it may still fail: " + doubts[0].GetMessage()
		}
		ways = append(ways, way)
	}
	p.list("To make it all fit, buy"+when(len(ways) > 1, " one of"), ways)
	p.list("Warnings", append(o.GetWarnings(), advice.GetWarnings()...))
	p.givenKinds(advice.GetGivenKinds())
	return p.out.String()
}

func (p *page) amountChanges(title string, changes []*headroomv1.CapacityChange) {
	var rows [][]span
	for _, c := range changes {
		rows = append(rows, []span{
			text(figure.Name(c.GetResource())),
			text(figure.Amount(c.GetResource(), c.GetBefore())),
			text(figure.Amount(c.GetResource(), c.GetAfter())),
		})
	}
	p.titled(title, []string{"RESOURCE", "BEFORE", "AFTER"}, rows)
}

func firstLines(lines []string) []string {
	const most = 10
	if len(lines) > most {
		return append(lines[:most:most], fmt.Sprintf("and %d more, which -o json has", len(lines)-most))
	}
	return lines
}
