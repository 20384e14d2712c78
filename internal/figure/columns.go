package figure

import headroomv1 "github.com/headroom/headroom/proto/headroom/v1"

type column struct {
	title string
	cell  func(*headroomv1.ReportRow) string
}

func amount(title string, of func(*headroomv1.Figures) float64) column {
	return column{title, func(r *headroomv1.ReportRow) string { return Amount(r.GetResource(), of(r.GetFigures())) }}
}

// optionalAmount returns a column whose cell is empty where the figure is absent.
func optionalAmount(title string, of func(*headroomv1.Figures) *float64) column {
	return column{title, func(r *headroomv1.ReportRow) string {
		if n := of(r.GetFigures()); n != nil {
			return Amount(r.GetResource(), *n)
		}
		return ""
	}}
}

// nonZeroAmount returns a column whose cell is empty where the figure rounds to zero.
func nonZeroAmount(title string, of func(*headroomv1.Figures) float64) column {
	return column{title, func(r *headroomv1.ReportRow) string {
		if text := Amount(r.GetResource(), of(r.GetFigures())); text != "0" {
			return text
		}
		return ""
	}}
}

func signed(resource string, n float64) string {
	text := Amount(resource, n)
	if n > 0 && text != "0" {
		return "+" + text
	}
	return text
}

var (
	resource  = column{"Resource", func(r *headroomv1.ReportRow) string { return Name(r.GetResource()) }}
	capacity  = amount("Capacity", (*headroomv1.Figures).GetCapacity)
	allocated = amount("Allocated", (*headroomv1.Figures).GetAllocated)
	used      = optionalAmount("Used", func(f *headroomv1.Figures) *float64 { return f.Used })
	peak      = optionalAmount("Peak", func(f *headroomv1.Figures) *float64 { return f.Peak })
	p95       = optionalAmount("P95", func(f *headroomv1.Figures) *float64 { return f.P95 })
	share     = column{"Share", func(r *headroomv1.ReportRow) string {
		if f := r.GetFigures(); f.GetCapacity() > 0 {
			return Percent(f.GetAllocated() / f.GetCapacity())
		}
		return ""
	}}
	// allocatedInEitherPeriod has a 0 only for a namespace that had something in the period compared with.
	allocatedInEitherPeriod = column{"Allocated", func(r *headroomv1.ReportRow) string {
		text := Amount(r.GetResource(), r.GetFigures().GetAllocated())
		if text == "0" && r.GetCompared().GetAllocated() == 0 {
			return ""
		}
		return text
	}}
	change = column{"Change", func(r *headroomv1.ReportRow) string {
		if r.GetCompared() == nil {
			return ""
		}
		return signed(r.GetResource(), r.GetFigures().GetAllocated()-r.GetCompared().GetAllocated())
	}}
	trend = column{"Per week", func(r *headroomv1.ReportRow) string {
		if r.TrendPerWeek == nil {
			return ""
		}
		return signed(r.GetResource(), r.GetTrendPerWeek())
	}}
	fitsCurrentPods = optionalAmount("Fits current pods", func(f *headroomv1.Figures) *float64 {
		if f.GetRoom() == nil {
			return nil
		}
		return &f.Room.FitsCurrentPods
	})
	waste = []column{
		nonZeroAmount("Idle", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetIdleExclusive() }),
		nonZeroAmount("Finished init", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetFinishedInit() }),
		nonZeroAmount("Misaligned", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetMisaligned() }),
		nonZeroAmount("Lesser would do", func(f *headroomv1.Figures) float64 { return f.GetWaste().GetPrized() }),
	}
)
