package render

import (
	"cmp"
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	schedulerChooses = " TO is a node that would admit the pod. The scheduler may choose another."
	// maxMoveRows is the most moves that a plan can have. Only a drain can have more.
	maxMoveRows = 1000
)

// Moves gives the moves, and then the advice after them.
func (s Style) Moves(plan *headroomv1.MovePlan) string {
	p := &page{style: s}
	switch {
	case len(plan.GetMoves()) > 0:
		p.heading("Move "+count(len(plan.GetMoves()), "pod")+".",
			text(schedulerChooses))
	case plan.GetAdvice().GetVerdict() == headroomv1.Verdict_VERDICT_NO_FIT:
		p.heading("No moves were found that make room.")
	default:
		p.heading("No pod needs to move.")
	}
	p.moves(plan.GetMoves())
	p.list("These stop too, with their gangs", firstLines(plan.GetAlsoStopped()))
	p.list("Notes", plan.GetWarnings())
	return p.out.String() + "\n" + s.Advice(plan.GetAdvice())
}

// Consolidation says which nodes or units the moves would empty, and what that frees.
func (s Style) Consolidation(request *headroomv1.ConsolidateRequest, plan *headroomv1.Consolidation) string {
	p := &page{style: s}
	noun := cmp.Or(request.GetLevel(), "node")
	already := fmt.Sprintf(" Empty already: %d.", plan.GetEmptyBefore())
	if len(plan.GetFreed()) == 0 {
		p.heading("No moves were found that empty a "+noun+".", text(already))
		p.list("Notes", plan.GetWarnings())
		return p.out.String()
	}
	title := fmt.Sprintf("Moving %s empties %s", count(len(plan.GetMoves()), "pod"), count(len(plan.GetFreed()), noun))
	if plan.GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
		title += fmt.Sprintf(", and not the %d asked for", request.GetCount())
	}
	p.heading(title+".", text(already))
	p.line(text("  " + strings.Join(plan.GetFreed(), " ")))
	p.amountChanges("Free in empty "+noun+"s", plan.GetGains())
	p.heading("Moves.", text(schedulerChooses))
	p.moves(plan.GetMoves())
	p.list("These stop too, with their gangs", firstLines(plan.GetAlsoStopped()))
	p.list("Notes", plan.GetWarnings())
	return p.out.String()
}

func (p *page) moves(moves []*headroomv1.Move) {
	var rows [][]span
	for _, m := range moves[:min(len(moves), maxMoveRows)] {
		to := text(m.GetTo())
		if m.GetTo() == "" {
			to = span{"nowhere", red}
		}
		rows = append(rows, []span{
			text(join("/", m.GetNamespace(), m.GetPod())),
			text(m.GetWorkload()),
			textf("%d", m.GetPriority()),
			text(m.GetFrom()),
			to,
		})
	}
	p.table("  ", []string{"POD", "WORKLOAD", "PRIORITY", "FROM", "TO"}, rows)
	if len(rows) < len(moves) {
		p.line(span{fmt.Sprintf("  and %d more, which -o json has", len(moves)-len(rows)), faint})
	}
}
