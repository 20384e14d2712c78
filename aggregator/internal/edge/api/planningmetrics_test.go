package api

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
)

func TestForecastHasASeriesOnlyForTheDaysWithinTwoYears(t *testing.T) {
	got := map[string]float64{}
	gauge := gaugeFunc(func(_ *prometheus.Desc, value float64, labels ...string) { got[strings.Join(labels, " ")] = value })
	forecast := &capacity.Forecast{Outlook: capacity.ForecastRunsOut, Earliest: time.Unix(86400, 0), Expected: time.Unix(172800, 0)}
	collectForecast(forecast, gauge.with("cpu"))
	want := map[string]float64{"cpu runs_out": 1, "cpu earliest": 86400, "cpu expected": 172800}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
