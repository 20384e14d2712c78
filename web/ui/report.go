// Package ui is Headroom's pages and reports, as a client of its API.
package ui

import (
	"fmt"
	"io"
	"slices"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxCharts = 24

// reportView is a report as its templates take it.
type reportView struct {
	*headroomv1.Report
	figure.Tables
	Period, NoFindings string
	Charts             []chart
	// Uncharted counts the resources past maxCharts.
	Uncharted int
	Bars      []bar
	Legend    []part
	// Live is nil in a downloaded report, which has no server behind it.
	Live *reportLinks
}

func reportViewOf(r *headroomv1.Report) reportView {
	v := reportView{Report: r, Tables: figure.TablesOf(r), Period: figure.Period(r), NoFindings: figure.NoFindings(r)}
	for _, row := range figure.Countable(r.GetResources()) {
		switch points := row.GetPoints(); {
		case len(points) < 2:
		case len(v.Charts) < maxCharts:
			v.Charts = append(v.Charts, chartOf(figure.Name(row.GetResource()), row.GetResource(), points, r.GetStep().AsDuration()))
		default:
			v.Uncharted++
		}
		if row.GetFigures().GetRoom() != nil {
			v.addBar(row)
		}
	}
	slices.SortFunc(v.Legend, func(a, b part) int { return int(a.X - b.X) })
	return v
}

func (v *reportView) addBar(row *headroomv1.ReportRow) {
	f := row.GetFigures()
	resource := row.GetResource()
	fits := figure.Amount(resource, f.GetRoom().GetFitsCurrentPods())
	free := figure.Amount(resource, f.GetRoom().GetFree())
	b := bar{Title: figure.Name(resource), Summary: fits + " of " + free + " free fits current pods"}
	whole := max(f.GetCapacity(), f.GetAllocated()+f.GetRoom().GetFree()+f.GetUnknown())
	// The X of a legend entry is its position in the bar, by which the legend is sorted.
	order := 0.0
	add := func(class, name string, n float64) {
		b.add(class, name+": "+figure.Amount(resource, n), n, whole)
		order++
		if n > 0 && !slices.ContainsFunc(v.Legend, func(p part) bool { return p.Class == class }) {
			v.Legend = append(v.Legend, part{Class: class, Label: name, X: order})
		}
	}
	add("allocated", "Allocated", f.GetAllocated())
	add("usable", "Fits current pods", f.GetRoom().GetFitsCurrentPods())
	for i, loss := range figure.Losses {
		add(fmt.Sprint("loss", i), loss.Name, loss.Of(f.GetRoom()))
	}
	add("unknown", "Unknown", f.GetUnknown())
	v.Bars = append(v.Bars, b)
}

// WriteReportHTML writes a report as one page, which needs no other file and runs no script.
func WriteReportHTML(w io.Writer, report *headroomv1.Report) error {
	return templates.ExecuteTemplate(w, "report-file", reportViewOf(report))
}
