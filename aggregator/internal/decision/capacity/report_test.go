package capacity_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

func TestReportRowsAreByResourceAndThenByAllocation(t *testing.T) {
	row := func(resource, namespace string, allocated float64) capacity.Row {
		return capacity.Row{Key: namespaceKey(resource, namespace), Figures: capacity.Figures{capacity.Allocated: allocated}}
	}
	moment := []capacity.Row{
		{Key: fleetKey(amount.CPU)},
		row("class.headroom.dev/big", "a", 1),
		row(amount.CPU, "a", 1),
		row(amount.CPU, "b", 2),
		row(amount.Memory, "a", 1),
		row(sample.GPU, "a", 1),
		row(amount.Pods, "a", 1),
	}
	var got []string
	for _, row := range capacity.MomentRows(moment, capacity.ScopeNamespace) {
		got = append(got, row.Resource+" "+row.Name)
	}
	expectEqual(t, []string{"nvidia.com/gpu a", "class.headroom.dev/big a", "cpu b", "cpu a", "memory a", "pods a"}, got)
}

func TestSectionJoinsTheRowsOfEachKey(t *testing.T) {
	cpu := fleetKey(amount.CPU)
	var days []capacity.Row
	for day := range 14 {
		figures := capacity.Figures{capacity.Capacity: 100, capacity.Allocated: float64(day)}
		days = append(days, capacity.Row{Key: cpu, Start: scenario.Now.AddDate(0, 0, day), Seconds: 24 * 3600, Figures: figures})
	}
	section := capacity.Section{
		Timed:        true,
		Whole:        []capacity.Row{{Key: cpu}, {Key: fleetKey(capacity.Nodes)}},
		Compared:     []capacity.Row{{Key: cpu, Peak: 3}},
		TrendDays:    days,
		ForecastDays: days[4:],
		Chart:        days[:2],
	}
	want := []capacity.ReportRow{
		{
			Row:          section.Whole[0],
			Timed:        true,
			Compared:     &section.Compared[0],
			TrendPerWeek: new(7.0),
			Forecast:     &capacity.Forecast{Outlook: capacity.ForecastTooLittleHistory, Days: 10},
			Chart:        days[:2],
		},
		{Row: section.Whole[1], Timed: true},
	}
	expectEqual(t, want, section.Rows(scenario.Now.AddDate(0, 0, 14)))
}

func TestMeanIsOverTheTimeInWhichAFigureWasMeasured(t *testing.T) {
	figures := capacity.Figures{
		capacity.Allocated:       4,
		capacity.Assessed:        0.5,
		capacity.FitsCurrentPods: 3,
		capacity.Closed:          1,
		capacity.Oversized:       2,
		capacity.Metered:         0.25,
		capacity.Used:            0.5,
	}
	want := map[capacity.Figure]float64{capacity.Allocated: 4, capacity.FitsCurrentPods: 6, capacity.Oversized: 4, capacity.Used: 2}
	for figure, mean := range want {
		expectEqual(t, mean, figures.Mean(figure))
	}
	expectEqual(t, 8.0, figures.Free())
	figures[capacity.Assessed] = 0
	expectEqual(t, false, figures.Measured(capacity.FitsCurrentPods))
	expectEqual(t, 0.0, figures.Free())
}

func TestOnlyAnAssessedResourceOfNodesHasFreeFigures(t *testing.T) {
	assessed := capacity.Figures{capacity.Assessed: 1}
	for name, test := range map[string]struct {
		row  capacity.Row
		want bool
	}{
		"the fleet's CPUs":   {row: capacity.Row{Key: fleetKey(amount.CPU), Figures: assessed}, want: true},
		"never assessed":     {row: capacity.Row{Key: fleetKey(amount.CPU)}},
		"the count of nodes": {row: capacity.Row{Key: fleetKey(capacity.Nodes), Figures: assessed}},
		"a namespace":        {row: capacity.Row{Key: namespaceKey(amount.CPU, "ml"), Figures: assessed}},
	} {
		t.Run(name, func(t *testing.T) { expectEqual(t, test.want, test.row.HasFreeFigures()) })
	}
}
