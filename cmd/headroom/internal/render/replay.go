package render

import (
	"fmt"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Replay compares the strategies, a row for each.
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
			text(strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(result.Strategy.String(), "STRATEGY_")), "_", "-")),
			textf("%d", result.Placed), text(when(result.MayFail > 0, fmt.Sprint(result.MayFail))), textf("%d", result.Unplaced), textf("%d", result.PeakNodes),
		}
		for _, name := range resources {
			var percent float64
			if i := slices.IndexFunc(result.Resources, func(r *headroomv1.ReplayResource) bool { return r.Resource == name }); i >= 0 {
				percent = result.Resources[i].PeakPercent
			}
			row = append(row, textf("%.2f%%", percent))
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
	const clearLine, cells = "\r\x1b[K", 40
	if percent >= 100 {
		return clearLine
	}
	filled := percent * cells / 100
	return fmt.Sprintf("%s[%s%s] %d%%", clearLine, strings.Repeat("#", filled), strings.Repeat(" ", cells-filled), percent)
}
