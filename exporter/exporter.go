// Package exporter serves what a collector reads as Prometheus metrics, and
// pushes it to an aggregator.
package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/exporter-toolkit/web"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/metrics"
	"github.com/headroom/headroom/exporter/internal/push"
)

// WriteMetrics reads the node once and writes its metrics in Prometheus's text format.
func WriteMetrics(ctx context.Context, w io.Writer, node *collector.Collector, opts Options) error {
	reading := node.Read(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	logSourceChanges(opts.logger(), nil, reading.Snapshot.Sources)
	input := opts.input(reading, node.Usage())
	var err error
	input.Devices, err = node.MeasureDevices(ctx, reading.Snapshot)
	if err != nil {
		opts.logger().Warn("cannot measure how busy some GPUs are", "error", err)
	}
	for _, family := range new(metrics.Gatherer).Gather(input) {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return fmt.Errorf("write metrics: %w", err)
		}
	}
	return nil
}

// Serve watches the node, serves /metrics and pushes to the aggregator, if
// there is one, until ctx ends. An error that cfg causes wraps collector.ErrBadInput.
func Serve(ctx context.Context, node *collector.Collector, cfg ServeConfig) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	log := cfg.logger()
	listener, err := net.Listen("tcp", cfg.ListenAddress)
	if err != nil {
		return fmt.Errorf("serve metrics: %w", err)
	}
	defer listener.Close()

	monitor := newMonitor(node, cfg.Options)
	if cfg.Aggregator != "" {
		monitor.pusher = push.New(push.Config{
			Address:     cfg.Aggregator,
			StateDir:    cfg.StateDir,
			SpoolBytes:  cmp.Or(cfg.SpoolBytes, defaultSpoolBytes),
			Credentials: cfg.Credentials.read,
		}, log)
		defer monitor.pusher.Close()
	}
	server := &http.Server{
		Handler:           monitor.routes(cfg.Pprof),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       10 * time.Minute,
	}

	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	workers.Go(func() { node.Watch(ctx, monitor.update) })
	if monitor.pusher != nil {
		workers.Go(func() { monitor.pusher.Run(ctx) })
	}
	workers.Go(func() { monitor.sampleUsage(ctx) })
	workers.Go(func() {
		<-ctx.Done()
		shutDown(server)
	})

	log.Info("serving", "address", listener.Addr().String())
	err = web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &cfg.WebConfigFile}, slog.New(toolkitLog{log.Handler()}))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serve metrics: %w", err)
}

// shutDown gives scrapes under way a moment to finish.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}
