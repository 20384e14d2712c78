package render

import (
	"fmt"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Replay returns a table with a row for each strategy.
func (s Style) Replay(replay *headroomv1.Replay) string {
	p := &page{style: s}
	p.heading(fmt.Sprintf("%s on %s", count(int(replay.Pods), "pod"), count(int(replay.Nodes), "node")))
	var resources []string
	for _, result := range replay.Results {
		for _, r := range result.Resources {
			resources = append(resources, r.Resource)
		}
	}
	slices.Sort(resources)
	resources = slices.Compact(resources)
	var rows [][]span
	for _, result := range replay.Results {
		row := []span{
			text(strings.ReplaceAll(enumWord(result.Strategy, "STRATEGY_"), " ", "-")),
			textf("%d", result.Placed),
			text(when(result.MayFail > 0, fmt.Sprint(result.MayFail))),
			textf("%d", result.Unplaced),
			textf("%d", result.PeakNodes),
		}
		peakPercent := map[string]float64{}
		for _, r := range result.Resources {
			peakPercent[r.Resource] = r.PeakPercent
		}
		for _, name := range resources {
			row = append(row, textf("%.2f%%", peakPercent[name]))
		}
		rows = append(rows, row)
	}
	header := []string{"STRATEGY", "PLACED", "MAY FAIL", "UNPLACED", "NODES"}
	for _, name := range resources {
		header = append(header, strings.ToUpper(name))
	}
	p.line()
	p.table("", header, rows)
	p.line()
	p.line(span{"Nodes and resources are the most that was in use at once.", faint})
	p.list("Warnings", replay.Warnings)
	return p.out.String()
}

// Progress draws a bar over the terminal's current line, and at 100 percent clears the line.
func Progress(percent int) string {
	const clearLine = "\r\x1b[K"
	const cells = 40
	if percent >= 100 {
		return clearLine
	}
	filled := percent * cells / 100
	return fmt.Sprintf("%s[%s%s] %d%%", clearLine, strings.Repeat("#", filled), strings.Repeat(" ", cells-filled), percent)
}
