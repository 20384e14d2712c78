package render

import (
	"fmt"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PurchasePlan says what to buy and by when, and what that rests on.
func (s Style) PurchasePlan(plan *headroomv1.PurchasePlan) string {
	p := &page{style: s}
	p.heading(plan.GetSummary() + when(plan.GetSample(), " (sample)"))
	p.line(text(figure.PurchaseCheck(plan)))
	for _, t := range figure.PurchaseTables(plan) {
		p.figures(t, len(t.Rows))
	}
	for i, option := range plan.GetOptions() {
		var doubts []string
		for _, doubt := range option.GetDoubts() {
			doubts = append(doubts, doubt.GetMessage())
		}
		p.list(fmt.Sprintf("Some pods of option %d may fail to start", i+1), doubts)
	}
	p.list("Warnings", plan.GetWarnings())
	return p.out.String()
}
