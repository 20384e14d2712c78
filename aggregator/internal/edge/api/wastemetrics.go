package api

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
)

var (
	idleSecondsDesc = prometheus.NewDesc("headroom_namespace_idle_device_seconds",
		"The device-seconds that a namespace held and left idle in the last 24 hours, for the 500 idlest namespaces. "+
			"A namespace whose devices were not measured has no series.",
		[]string{"namespace", "resource"}, nil)
	longIdleDesc = prometheus.NewDesc("headroom_long_idle_devices",
		"The devices of a workload that has held them for the last 24 hours, and left them idle for 95% of that time. Only the 200 idlest workloads count.",
		[]string{"namespace", "workload", "resource"}, nil)
)

func (s *Server) computeWaste(ctx context.Context, gauge gaugeFunc) error {
	const (
		maxNamespaces = 500
		maxWorkloads  = 200
		// The period begins at a whole hour, and the running hour is rolled up late.
		leastHeldHours = 23.5
		leastIdleShare = 0.95
	)
	waste, err := s.services.Reports.GetWaste(ctx, reports.WasteRequest{Since: "24h ago", Limit: maxWorkloads})
	if errors.Is(err, service.ErrRefused) {
		return nil // There is no history yet.
	}
	if err != nil {
		return err
	}

	for _, team := range waste.Teams[:min(maxNamespaces, len(waste.Teams))] {
		for _, use := range team.Resources {
			if use.IsDevice && use.Measured > 0 {
				gauge(idleSecondsDesc, use.Use.Idle*time.Hour.Seconds(), team.Name, use.Resource)
			}
		}
	}

	longIdle := map[[3]string]float64{}
	for _, w := range waste.Workloads {
		if w.HoursWithDevices >= leastHeldHours && w.Idle >= leastIdleShare*w.Allocated {
			longIdle[[3]string{w.Namespace, w.Workload, w.Resource}] += w.Allocated / w.HoursWithDevices
		}
	}
	for labels, devices := range longIdle {
		gauge(longIdleDesc, devices, labels[:]...)
	}
	return nil
}
