package render

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Waste names the workloads with the most idle devices, and gives the hours and costs of each team.
func (s Style) Waste(report *headroomv1.WasteReport) string {
	const maxNamed = 3
	p := &page{style: s}
	p.heading("Idle devices and costs" + when(report.GetSample(), " (sample)"))
	p.line(span{figure.WastePeriod(report), faint})
	var worst []string
	for _, workload := range report.GetWorkloads()[:min(maxNamed, len(report.GetWorkloads()))] {
		worst = append(worst, workload.GetSummary()+".")
	}
	p.list("Most idle", worst)
	if len(report.GetTeams()) == 0 {
		p.line(text("No pod is known to have held anything."))
	}
	for _, t := range figure.WasteTables(report) {
		p.figures(t, len(t.Rows))
	}
	p.list("Warnings", report.GetWarnings())
	return p.out.String()
}

// figures writes at most so many rows of a table.
func (p *page) figures(t figure.Table, maxRows int) {
	var rows [][]span
	for _, cells := range t.Rows[:min(len(t.Rows), maxRows)] {
		row := make([]span, len(cells))
		for i, cell := range cells {
			row[i] = text(cell)
		}
		rows = append(rows, row)
	}
	var header []string
	for _, title := range t.Header {
		header = append(header, strings.ToUpper(title))
	}
	p.titled(t.Title, header, rows)
	if len(rows) < len(t.Rows) {
		p.line(span{fmt.Sprintf("  and %d more, which -o html has", len(t.Rows)-len(rows)), faint})
	}
	if len(rows) > 0 && t.Note != "" {
		p.line(span{"  " + t.Note, faint})
	}
}
