package capacity_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// rowOfHundred returns a fleet's row for a day, with a capacity of 100. Each figure was measured all day.
func rowOfHundred(resource string, figures capacity.Figures) capacity.ReportRow {
	figures[capacity.Capacity] = 100
	figures[capacity.Assessed] = 1
	figures[capacity.Metered] = 1
	return capacity.ReportRow{Row: capacity.Row{Key: fleetKey(resource), Seconds: 24 * 3600, Figures: figures}}
}

func findingsOf(row capacity.ReportRow, namespaces ...capacity.ReportRow) []capacity.Finding {
	return append([]capacity.Finding(nil), capacity.Findings([]capacity.ReportRow{row}, namespaces, scenario.Now)...)
}

func TestEachLossGivesAFindingFromOnePercent(t *testing.T) {
	for _, figure := range []capacity.Figure{
		capacity.Unknown, capacity.NUMAFragments, capacity.Stranded, capacity.Slivers, capacity.Remainders, capacity.Scattered,
		capacity.Unhealthy, capacity.Closed, capacity.IdleExclusive, capacity.FinishedInit, capacity.Misaligned, capacity.Oversized,
	} {
		var figures capacity.Figures
		figures[figure] = 1
		want := []capacity.Finding{{Resource: amount.CPU, Size: 0.01, Cause: capacity.Loss{Figure: figure, Amount: 1}}}
		expectEqual(t, want, findingsOf(rowOfHundred(amount.CPU, figures)))
		figures[figure] = 0.9
		expectEqual(t, []capacity.Finding(nil), findingsOf(rowOfHundred(amount.CPU, figures)))
	}
}

func TestWasteNamesTheNamespaceThatHasTheMost(t *testing.T) {
	wasting := func(key capacity.Key, misaligned float64) capacity.ReportRow {
		return capacity.ReportRow{Row: capacity.Row{Key: key, Figures: capacity.Figures{capacity.Misaligned: misaligned}}}
	}
	got := findingsOf(rowOfHundred(amount.CPU, capacity.Figures{capacity.Misaligned: 20}),
		wasting(namespaceKey(amount.CPU, "ml"), 15),
		wasting(namespaceKey(amount.CPU, "web"), 5),
		wasting(namespaceKey(amount.Memory, "web"), 500),
	)
	loss := capacity.Loss{Figure: capacity.Misaligned, Amount: 20, Namespace: "ml", NamespaceShare: 0.75}
	expectEqual(t, []capacity.Finding{{Resource: amount.CPU, Size: 0.2, Cause: loss}}, got)
}

func TestFindings(t *testing.T) {
	withForecast := func(forecast capacity.Forecast) capacity.ReportRow {
		row := rowOfHundred(amount.CPU, capacity.Figures{})
		row.Forecast = &forecast
		return row
	}
	changed := func(from, to, earlierHours float64) capacity.ReportRow {
		row := rowOfHundred(amount.CPU, capacity.Figures{capacity.Allocated: to})
		row.Compared = &capacity.Row{Seconds: earlierHours * 3600, Figures: capacity.Figures{capacity.Allocated: from}}
		return row
	}
	full := capacity.Forecast{Outlook: capacity.ForecastFull}
	soon := capacity.Forecast{Outlook: capacity.ForecastRunsOut, Expected: scenario.Now.AddDate(0, 0, 45)}
	late := capacity.Forecast{Outlook: capacity.ForecastRunsOut, Expected: scenario.Now.AddDate(0, 0, 270)}
	losses := capacity.Figures{capacity.Unknown: 10, capacity.Stranded: 20}
	for name, test := range map[string]struct {
		row capacity.ReportRow
		// cause is nil if the row gives no finding.
		cause capacity.FindingCause
		size  float64
	}{
		"silent nodes": {
			row:   rowOfHundred(capacity.Nodes, capacity.Figures{capacity.Silent: 25}),
			cause: capacity.SilentNodes{Nodes: 25},
			size:  0.2,
		},
		"a class repeats no loss of its devices but the unknown ones": {
			row:   rowOfHundred("class.headroom.dev/big", losses),
			cause: capacity.Loss{Figure: capacity.Unknown, Amount: 10},
			size:  0.1,
		},
		"pods repeat no loss":       {row: rowOfHundred(amount.Pods, losses)},
		"no capacity":               {row: capacity.ReportRow{Row: capacity.Row{Key: fleetKey(amount.CPU), Figures: losses}}},
		"full":                      {row: withForecast(full), cause: capacity.FullyAllocated{}, size: 2},
		"runs out in 45 days":       {row: withForecast(soon), cause: capacity.RunningOut{Forecast: soon}, size: 1.5},
		"runs out in 270 days":      {row: withForecast(late), cause: capacity.RunningOut{Forecast: late}, size: 0.025},
		"lasts":                     {row: withForecast(capacity.Forecast{Outlook: capacity.ForecastLasts})},
		"the allocation fell":       {row: changed(50, 40, 12), cause: capacity.AllocationChange{From: 50, To: 40}, size: 0.1},
		"a small change":            {row: changed(50, 54, 24)},
		"too short an earlier time": {row: changed(50, 40, 11)},
	} {
		t.Run(name, func(t *testing.T) {
			var want []capacity.Finding
			if test.cause != nil {
				want = []capacity.Finding{{Resource: test.row.Resource, Size: test.size, Cause: test.cause}}
			}
			expectEqual(t, want, findingsOf(test.row))
		})
	}
}
