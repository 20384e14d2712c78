package render

import (
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DrainCheck says whether a drain or an outage is safe, why not, and where the pods would go or which batches to drain.
func (s Style) DrainCheck(request *headroomv1.DrainRequest, check *headroomv1.DrainCheck) string {
	p := &page{style: s}
	nodes := count(len(check.GetNodes()), "node")
	switch {
	case request.GetOutage():
		p.safety(check.GetVerdict(), "losing "+nodes)
	case request.GetBatches():
		p.safety(check.GetVerdict(), "draining "+nodes+" in batches")
	default:
		p.safety(check.GetVerdict(), "draining "+nodes)
	}
	p.batches(check)
	p.drainFindings(check.GetFindings())
	if len(check.GetMoves()) > 0 {
		p.heading(count(len(check.GetMoves()), "pod")+" would leave.", text(schedulerChooses))
		p.moves(check.GetMoves())
	}
	p.rejections("Why the first pod without a place has none", check.GetRejections())
	p.list("Warnings", check.GetWarnings())
	return p.out.String()
}

// safety writes the verdict on an action, such as "draining 2 nodes".
func (p *page) safety(verdict headroomv1.Verdict, action string) {
	switch verdict {
	case headroomv1.Verdict_VERDICT_FITS:
		p.line(span{"SAFE", green}, text(": "+action))
	case headroomv1.Verdict_VERDICT_MAY_FAIL:
		p.line(span{"MAY FAIL", yellow}, text(": "+action))
	default:
		p.line(span{"NOT SAFE", red}, text(": "+action))
	}
}

func (p *page) batches(check *headroomv1.DrainCheck) {
	var rows [][]span
	for i, batch := range check.GetBatches() {
		rows = append(rows, []span{
			textf("%d", i+1),
			textf("%d", batch.GetPods()),
			text(strings.Join(batch.GetWaitsFor(), ", ")),
			text(strings.Join(batch.GetNodes(), " ")),
		})
	}
	p.titled("Drain each batch, and put it back in service before the next", []string{"BATCH", "PODS", "WAITS FOR", "NODES"}, rows)
	if leftOut := check.GetLeftOut(); len(leftOut) > 0 {
		p.list("In no batch, since they are not safe to drain even alone", []string{strings.Join(leftOut, " ")})
	}
}

var effectTitles = map[headroomv1.DrainEffect]string{
	headroomv1.DrainEffect_DRAIN_EFFECT_BLOCKS:   "Blocks the drain",
	headroomv1.DrainEffect_DRAIN_EFFECT_LOSES:    "Would be lost",
	headroomv1.DrainEffect_DRAIN_EFFECT_MAY_FAIL: "May go wrong",
	headroomv1.DrainEffect_DRAIN_EFFECT_NOTE:     "Also happens",
}

// drainFindings writes the findings under a heading for each effect. Findings of one effect must be side by side.
func (p *page) drainFindings(findings []*headroomv1.DrainFinding) {
	var effect headroomv1.DrainEffect
	for _, finding := range findings {
		if finding.GetEffect() != effect {
			effect = finding.GetEffect()
			p.heading(effectTitles[effect])
		}
		p.line(text("  " + finding.GetMessage()))
		p.line(span{"    " + join(" on ", firstFew(finding.GetPods()), firstFew(finding.GetNodes())), faint})
	}
}
