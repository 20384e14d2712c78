package api

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// restRatio keeps each computation to about one part in so many of a core, however large the fleet.
const restRatio = 20

var (
	computedDesc = prometheus.NewDesc("headroom_computation_success",
		"1 if the latest background computation of the shapes, the room, the pending work, the forecast or the waste worked. If not, its series are left out.",
		[]string{"computation"}, nil)
	computedAtDesc = prometheus.NewDesc("headroom_computation_timestamp_seconds",
		"When the latest background computation began.", []string{"computation"}, nil)
	computedInDesc = prometheus.NewDesc("headroom_computation_duration_seconds",
		"How long the latest background computation took.", []string{"computation"}, nil)
)

// computation computes some metrics in the background, since they take too long for a scrape.
type computation struct {
	name  string
	every time.Duration
	// compute must set only the gauges whose values it knows, since they are served even if it then fails.
	compute func(context.Context, gaugeFunc) error
	latest  atomic.Pointer[[]prometheus.Metric]
}

// Describe is empty, since the computations share some metrics, which a registry allows only unchecked.
func (*computation) Describe(chan<- *prometheus.Desc) {}

func (c *computation) Collect(out chan<- prometheus.Metric) {
	if latest := c.latest.Load(); latest != nil {
		for _, metric := range *latest {
			out <- metric
		}
	}
}

// ComputeMetrics keeps the metrics that are too slow for a scrape current, until ctx ends.
func (s *Server) ComputeMetrics(ctx context.Context, shapes Shapes) {
	all := []*computation{
		{name: "room", every: 3 * time.Minute, compute: s.computeRoom},
		{name: "pending", every: 30 * time.Second, compute: s.computePending},
		{name: "forecast", every: 5 * time.Minute, compute: s.computeForecast},
		{name: "waste", every: 5 * time.Minute, compute: s.computeWaste},
	}
	if len(shapes) > 0 {
		all = append(all, &computation{
			name:  "shapes",
			every: 30 * time.Second,
			compute: func(ctx context.Context, gauge gaugeFunc) error {
				return shapes.count(ctx, s.services.Advice, gauge)
			},
		})
	}
	var running sync.WaitGroup
	for _, c := range all {
		s.metrics.registry.MustRegister(c)
		running.Go(func() { s.repeat(ctx, c) })
	}
	running.Wait()
}

// repeat runs a computation until ctx ends. It pauses only briefly at first, while the fleet is still filling.
func (s *Server) repeat(ctx context.Context, c *computation) {
	lastLogged := ""
	for pause := time.Second; ; pause = min(2*pause, c.every) {
		start := time.Now()
		err := s.refresh(ctx, c)
		switch {
		case err == nil:
			lastLogged = ""
		case ctx.Err() != nil || s.services.Cluster.Now().Partial != nil:
			// A computation is expected to fail while the server stops, and before the cluster has been read.
		case err.Error() != lastLogged:
			lastLogged = err.Error()
			s.log.Warn("cannot compute some metrics; trying again", "computation", c.name, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, restRatio*time.Since(start))):
		}
	}
}

func (s *Server) refresh(ctx context.Context, c *computation) (err error) {
	var metrics []prometheus.Metric
	start := time.Now()
	gauge := gaugesTo(func(metric prometheus.Metric) { metrics = append(metrics, metric) })
	defer func() {
		gauge(computedDesc, oneIf(err == nil), c.name)
		gauge(computedAtDesc, float64(start.Unix()), c.name)
		gauge(computedInDesc, time.Since(start).Seconds(), c.name)
		c.latest.Store(&metrics)
	}()
	defer s.recoverPanic(c.name, &err)
	return c.compute(ctx, gauge)
}
