package message

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CapacityReportRequest converts a request for a capacity report.
func CapacityReportRequest(request *headroomv1.GetReportRequest) reports.ReportRequest {
	return reports.ReportRequest{
		Since:        request.GetSince(),
		Until:        request.GetUntil(),
		CompareSince: request.GetCompareSince(),
		CompareUntil: request.GetCompareUntil(),
		GroupBy:      request.GetGroupBy(),
	}
}

// CapacityReport converts a capacity report.
func CapacityReport(report *reports.Report) *headroomv1.Report {
	answer := &headroomv1.Report{
		GroupBy:    report.GroupBy,
		Findings:   reportFindings(report),
		Resources:  reportRows(report.Resources, report.ChartStep),
		Groups:     reportRows(report.Groups, report.ChartStep),
		Namespaces: reportRows(report.Namespaces, report.ChartStep),
		Waste:      WasteReport(report.Waste),
		Sample:     report.Sample,
	}
	for _, shape := range report.Shapes {
		answer.Shapes = append(answer.Shapes, reportPodShape(shape))
	}
	for _, warning := range report.Warnings {
		answer.Warnings = append(answer.Warnings, reportWarningText(warning))
	}
	if report.Timed {
		answer.Since = timestamppb.New(report.Period.Since)
		answer.Until = timestamppb.New(report.Period.Until)
		answer.CompareSince = timestamppb.New(report.Compared.Since)
		answer.CompareUntil = timestamppb.New(report.Compared.Until)
		answer.Step = durationpb.New(report.ChartStep)
	}
	return answer
}

func reportRows(rows []capacity.ReportRow, chartStep time.Duration) (converted []*headroomv1.ReportRow) {
	for i := range rows {
		converted = append(converted, reportRow(&rows[i], chartStep))
	}
	return converted
}

func reportRow(row *capacity.ReportRow, chartStep time.Duration) *headroomv1.ReportRow {
	converted := &headroomv1.ReportRow{
		Resource:     row.Resource,
		Group:        row.Name,
		Figures:      reportFigures(&row.Row, row.Timed),
		TrendPerWeek: row.TrendPerWeek,
	}
	if row.Compared != nil {
		converted.Compared = reportFigures(row.Compared, row.Timed)
	}
	if row.Forecast != nil {
		converted.Forecast = reportForecast(*row.Forecast)
	}
	for i := range row.Chart {
		converted.Points = append(converted.Points, seriesPoint(&row.Chart[i], chartStep))
	}
	return converted
}

// reportFigures converts a row's figures. timed is false for a row on one moment.
func reportFigures(row *capacity.Row, timed bool) *headroomv1.Figures {
	figures := &row.Figures
	converted := &headroomv1.Figures{
		Capacity:  figures[capacity.Capacity],
		Allocated: figures[capacity.Allocated],
		Used:      measuredFigure(figures, capacity.Used),
		Unknown:   figures[capacity.Unknown],
		Silent:    figures[capacity.Silent],
		Waste: &headroomv1.Waste{
			FinishedInit: figures[capacity.FinishedInit],
			Misaligned:   figures[capacity.Misaligned],
			Prized:       figures.Mean(capacity.Oversized),
		},
	}
	if !amount.IsMemory(row.Resource) {
		converted.Waste.IdleExclusive = measuredFigure(figures, capacity.IdleExclusive)
	}
	if row.HasFreeFigures() {
		converted.Room = reportFreeFigures(figures)
	}
	if !timed {
		return converted
	}
	converted.Hours = row.Hours()
	converted.AllocatedHours = figures[capacity.Allocated] * row.Hours()
	converted.Peak = new(row.Peak)
	if row.Scope != capacity.ScopeNamespace {
		converted.P95 = new(row.P95)
	}
	return converted
}

func reportFreeFigures(figures *capacity.Figures) *headroomv1.Room {
	return &headroomv1.Room{
		Free:            figures.Free(),
		FitsCurrentPods: figures.Mean(capacity.FitsCurrentPods),
		NumaFragments:   figures.Mean(capacity.NUMAFragments),
		Stranded:        figures.Mean(capacity.Stranded),
		Slivers:         figures.Mean(capacity.Slivers),
		Remainders:      figures.Mean(capacity.Remainders),
		Scattered:       figures.Mean(capacity.Scattered),
		Unhealthy:       figures.Mean(capacity.Unhealthy),
		Closed:          figures.Mean(capacity.Closed),
	}
}

var reportForecastOutlooks = map[capacity.ForecastOutlook]headroomv1.ForecastOutlook{
	capacity.ForecastTooLittleHistory: headroomv1.ForecastOutlook_FORECAST_OUTLOOK_TOO_LITTLE_HISTORY,
	capacity.ForecastLasts:            headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS,
	capacity.ForecastRunsOut:          headroomv1.ForecastOutlook_FORECAST_OUTLOOK_RUNS_OUT,
	capacity.ForecastFull:             headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL,
}

func reportForecast(forecast capacity.Forecast) *headroomv1.Forecast {
	timestampIfSet := func(day time.Time) *timestamppb.Timestamp {
		if day.IsZero() {
			return nil
		}
		return timestamppb.New(day)
	}
	return &headroomv1.Forecast{
		Outlook:       reportForecastOutlooks[forecast.Outlook],
		Earliest:      timestampIfSet(forecast.Earliest),
		Expected:      timestampIfSet(forecast.Expected),
		Latest:        timestampIfSet(forecast.Latest),
		BacktestError: forecast.BacktestError,
		Days:          int32(forecast.Days),
	}
}

func reportPodShape(shape capacity.PodShape) *headroomv1.PodShape {
	var phrases []string
	requests := wording.Amounts(shape.Requests)
	if requests != "" {
		phrases = append(phrases, requests)
	}
	for _, resource := range slices.Sorted(maps.Keys(shape.Devices)) {
		phrases = append(phrases, strconv.FormatFloat(shape.Devices[resource], 'g', 3, 64)+" "+resource)
	}
	description := strings.Join(phrases, ", ")
	if shape.WholeCPUs {
		description += " (Guaranteed)"
	}
	return &headroomv1.PodShape{Description: description, Pods: int32(shape.Pods), GangSize: int32(shape.GangSize)}
}

// AddUsable gives each device resource and class of a report the amount that is usable now.
func AddUsable(report *headroomv1.Report, classes []*availability.Class) {
	usable := map[string]float64{}
	for _, c := range classes {
		usable[capacity.ResourceOf(c.Class)] = c.Counts.Usable / class.One
	}
	for _, row := range report.GetResources() {
		if n, isCounted := usable[row.GetResource()]; isCounted {
			row.UsableNow = &n
			report.UsableFor = wording.UsableFor("", "")
		}
	}
}
