package render

import (
	"fmt"
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Fits shows how many copies of each pod fit in total and on each node, and what runs out first.
func (s Style) Fits(fits *headroomv1.Fits) string {
	p := &page{style: s}
	for _, pod := range fits.Pods {
		total := span{fmt.Sprintf("room for %d more", pod.Count), green}
		if pod.Count == 0 {
			total = span{"no " + when(pod.Possible > 0, "certain ") + "room", red}
		}
		possible := when(pod.Possible > pod.Count, fmt.Sprintf(", or up to %d counting those that may fail", pod.Possible))
		p.heading(pod.Pod+": ", total, span{possible, yellow})
		uncertain := slices.ContainsFunc(pod.Nodes, func(node *headroomv1.NodeFits) bool { return node.Possible > node.Count })
		var rows [][]span
		var doubts []string
		sumOfRows := int64(0)
		for _, node := range pod.Nodes {
			sumOfRows += int64(node.Count)
			rows = append(rows, []span{
				text(nodeName(node.Node, node.Sample)),
				textf("%d%s", node.Count, bases[node.Basis]),
				text(when(uncertain, fmt.Sprint(node.Possible))),
				text(node.Limit.GetMessage()),
			})
			for _, doubt := range node.Doubts {
				doubts = append(doubts, node.Node+": "+doubt.Message)
			}
		}
		if len(rows) > 0 {
			p.line()
		}
		p.table("", []string{"NODE", "FITS", "AT MOST", "THE NEXT ONE"}, rows)
		if sumOfRows > int64(pod.Count) {
			p.line(span{"Each row counts one node alone. The total is lower than the sum of the rows, because of the pod's rules or a quota.", faint})
		}
		p.list("Why some may fail", doubts)
		p.rejections("What runs out first", pod.Limits)
	}
	if len(fits.Pods) > 1 {
		p.line()
		p.line(span{"Each pod is counted alone, so the counts cannot be added.", faint})
	}
	p.list("Warnings", fits.Warnings)
	p.givenKinds(fits.GivenKinds)
	return p.out.String()
}
