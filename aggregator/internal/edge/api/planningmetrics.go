package api

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func resourceDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_fleet_"+name, help, append([]string{"resource", "unit"}, labels...), nil)
}

var (
	capacityDesc  = resourceDesc("capacity", "What the nodes that are not stale have of a resource or class.")
	allocatedDesc = resourceDesc("allocated", "What pods have of that.")
	unknownDesc   = resourceDesc("unknown", "Capacity of which it is unknown who has it.")
	silentDesc    = resourceDesc("silent", "What stale nodes last had. It is not in the capacity.")
	freeDesc      = resourceDesc("free", "What no pod has: usable by the pods that the fleet runs, or else by the cause that it is not.", "cause")
	wastedDesc    = resourceDesc("wasted", "Parts of what is allocated, which may overlap: finished_init, misaligned or prized.", "cause")

	outlookDesc = prometheus.NewDesc("headroom_forecast_info",
		"A resource's outlook: too_little_history, lasts, runs_out or full.", []string{"resource", "outlook"}, nil)
	runsOutDesc = prometheus.NewDesc("headroom_forecast_exhaustion_timestamp_seconds",
		"When the daily peak reaches the capacity, at the earliest, as expected and at the latest. No series if that is over two years off.",
		[]string{"resource", "estimate"}, nil)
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
	for _, row := range (capacity.Section{Whole: capacity.Within(rows, capacity.ScopeFleet)}).Rows(time.Time{}) {
		collectFigures(row.GetFigures(), gauge.with(row.GetResource(), unitOf(row.GetResource())))
	}
	return err
}

func collectFigures(f *headroomv1.Figures, gauge gaugeFunc) {
	gauge(capacityDesc, f.GetCapacity())
	gauge(unknownDesc, f.GetUnknown())
	gauge(silentDesc, f.GetSilent())
	if f.GetUnknown() >= f.GetCapacity() {
		return
	}
	gauge(allocatedDesc, f.GetAllocated())
	room := f.GetRoom()
	waste := f.GetWaste()
	if room == nil {
		return
	}
	for cause, free := range map[string]float64{
		"usable": room.GetUsable(), "numa_fragments": room.GetNumaFragments(), "stranded": room.GetStranded(), "slivers": room.GetSlivers(),
		"remainders": room.GetRemainders(), "scattered": room.GetScattered(), "unhealthy": room.GetUnhealthy(), "closed": room.GetClosed(),
	} {
		gauge(freeDesc, free, cause)
	}
	gauge(wastedDesc, waste.GetFinishedInit(), "finished_init")
	gauge(wastedDesc, waste.GetMisaligned(), "misaligned")
	gauge(wastedDesc, waste.GetPrized(), "prized")
}

func (s *Server) computeForecast(ctx context.Context, gauge gaugeFunc) error {
	// A forecast reads its own weeks whatever the period, and a short period keeps the rest of the report cheap.
	report, err := s.services.Reports.GetReport(ctx, &headroomv1.GetReportRequest{Since: "1d ago"})
	if errors.Is(err, service.ErrRefused) {
		return nil // There is no history yet.
	}
	for _, row := range report.GetResources() {
		f := row.GetForecast()
		if f == nil {
			continue
		}
		gauge(outlookDesc, 1, row.GetResource(), strings.ToLower(strings.TrimPrefix(f.GetOutlook().String(), "FORECAST_OUTLOOK_")))
		for estimate, at := range map[string]*timestamppb.Timestamp{"earliest": f.GetEarliest(), "expected": f.GetExpected(), "latest": f.GetLatest()} {
			if at != nil {
				gauge(runsOutDesc, float64(at.GetSeconds()), row.GetResource(), estimate)
			}
		}
	}
	return err
}
