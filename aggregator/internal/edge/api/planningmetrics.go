package api

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

func resourceDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_fleet_"+name, help, append([]string{"resource", "unit"}, labels...), nil)
}

var (
	capacityDesc  = resourceDesc("capacity", "What the nodes that are not stale have of a resource or class.")
	allocatedDesc = resourceDesc("allocated", "What pods have of a resource or class, on the nodes that are not stale.")
	unknownDesc   = resourceDesc("unknown", "Capacity of which it is unknown who has it.")
	silentDesc    = resourceDesc("silent", "What stale nodes last had. It is not in the capacity.")
	freeDesc      = resourceDesc("free",
		"What no pod has, by cause. fits_current_pods is what more pods like the running ones could get. "+
			"The rest is lost to numa_fragments, stranded, slivers, remainders, scattered, unhealthy or closed.", "cause")
	wastedDesc = resourceDesc("wasted", "Parts of what is allocated, which may overlap: finished_init, misaligned or prized.", "cause")

	forecastDesc = prometheus.NewDesc("headroom_forecast_info",
		"A resource's outlook: too_little_history, lasts, runs_out or full.", []string{"resource", "outlook"}, nil)
	runsOutDesc = prometheus.NewDesc("headroom_forecast_exhaustion_timestamp_seconds",
		"When the daily peak reaches the capacity, at the earliest, as expected and at the latest. "+
			"No series if that is over two years off.",
		[]string{"resource", "estimate"}, nil)
)

// These maps give the values of the labels "cause" and "outlook".
var (
	freeCauseLabels = map[capacity.Figure]string{
		capacity.FitsCurrentPods: "fits_current_pods",
		capacity.NUMAFragments:   "numa_fragments",
		capacity.Stranded:        "stranded",
		capacity.Slivers:         "slivers",
		capacity.Remainders:      "remainders",
		capacity.Scattered:       "scattered",
		capacity.Unhealthy:       "unhealthy",
		capacity.Closed:          "closed",
	}
	wasteCauseLabels = map[capacity.Figure]string{
		capacity.FinishedInit: "finished_init",
		capacity.Misaligned:   "misaligned",
		capacity.Oversized:    "prized",
	}
	forecastOutlookLabels = map[capacity.ForecastOutlook]string{
		capacity.ForecastTooLittleHistory: "too_little_history",
		capacity.ForecastLasts:            "lasts",
		capacity.ForecastRunsOut:          "runs_out",
		capacity.ForecastFull:             "full",
	}
)

func unitOf(resource string) string {
	switch {
	case resource == amount.CPU:
		return "core"
	case amount.IsMemory(resource):
		return "byte"
	}
	return "integer"
}

func (s *Server) computeRoom(ctx context.Context, gauge gaugeFunc) error {
	now := s.services.Cluster.Now()
	if now.Partial != nil {
		return now.Partial
	}
	rows, err := capacity.Moment(ctx, now, nil)
	if err != nil {
		return err
	}
	for _, row := range capacity.Within(rows, capacity.ScopeFleet) {
		collectFigures(&row, gauge.with(row.Resource, unitOf(row.Resource)))
	}
	return nil
}

func collectFigures(row *capacity.Row, gauge gaugeFunc) {
	figures := &row.Figures
	gauge(capacityDesc, figures[capacity.Capacity])
	gauge(unknownDesc, figures[capacity.Unknown])
	gauge(silentDesc, figures[capacity.Silent])
	if figures[capacity.Unknown] >= figures[capacity.Capacity] {
		return
	}
	gauge(allocatedDesc, figures[capacity.Allocated])
	if !row.HasFreeFigures() {
		return
	}
	for figure, cause := range freeCauseLabels {
		gauge(freeDesc, figures.Mean(figure), cause)
	}
	for figure, cause := range wasteCauseLabels {
		gauge(wastedDesc, figures.Mean(figure), cause)
	}
}

func (s *Server) computeForecast(ctx context.Context, gauge gaugeFunc) error {
	// A forecast reads its own weeks whatever the period, and a short period keeps the rest of the report cheap.
	report, err := s.services.Reports.GetReport(ctx, reports.ReportRequest{Since: "1d ago"})
	if errors.Is(err, service.ErrRefused) {
		return nil // There is no history yet.
	}
	if err != nil {
		return err
	}
	for _, row := range report.Resources {
		if row.Forecast != nil {
			collectForecast(row.Forecast, gauge.with(row.Resource))
		}
	}
	return nil
}

func collectForecast(forecast *capacity.Forecast, gauge gaugeFunc) {
	gauge(forecastDesc, 1, forecastOutlookLabels[forecast.Outlook])
	estimates := map[string]time.Time{"earliest": forecast.Earliest, "expected": forecast.Expected, "latest": forecast.Latest}
	for estimate, day := range estimates {
		if !day.IsZero() {
			gauge(runsOutDesc, float64(day.Unix()), estimate)
		}
	}
}
