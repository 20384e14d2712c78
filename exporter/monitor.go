package exporter

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/metrics"
	"github.com/headroom/headroom/exporter/internal/push"
	"github.com/headroom/headroom/exporter/internal/usage"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// monitor holds the latest reading of the node, so that a scrape never causes a reading.
type monitor struct {
	node *collector.Collector
	opts Options
	// pusher is nil without an aggregator.
	pusher *push.Pusher

	latest  atomic.Pointer[collector.Reading]
	devices atomic.Pointer[deviceMeasurement]
	// ready is closed after the first reading.
	ready chan struct{}

	// gathering lets one scrape at a time use gatherer.
	gathering sync.Mutex
	gatherer  metrics.Gatherer
}

func newMonitor(node *collector.Collector, opts Options) *monitor {
	return &monitor{node: node, opts: opts, ready: make(chan struct{})}
}

func (m *monitor) update(reading collector.Reading) {
	if m.pusher != nil {
		m.pusher.Offer(reading.Snapshot)
	}
	var before []*headroomv1.Source
	previous := m.latest.Swap(&reading)
	if previous != nil {
		before = previous.Snapshot.Sources
	} else {
		close(m.ready)
	}
	logSourceChanges(m.opts.logger(), before, reading.Snapshot.Sources)
}

// sampleUsage measures the devices for the metrics, and hands the pusher what the owners and the devices use, until ctx ends.
func (m *monitor) sampleUsage(ctx context.Context) {
	var meter usage.Meter
	var lastFailure string
	owners := time.NewTicker(usage.SampleEvery)
	defer owners.Stop()
	devices := time.NewTicker(usage.MeasureDevicesEvery)
	defer devices.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-owners.C:
			m.sampleOwners(&meter)
		case <-devices.C:
			err := m.measureDevices(ctx, &meter)
			if err != nil && err.Error() != lastFailure && ctx.Err() == nil {
				m.opts.logger().Warn("cannot measure how busy some GPUs are", "error", err)
			}
			lastFailure = fmt.Sprint(err)
		}
	}
}

func (m *monitor) sampleOwners(meter *usage.Meter) {
	reading := m.latest.Load()
	if reading == nil || m.pusher == nil {
		return
	}
	if means := meter.Sample(time.Now(), reading.Snapshot, m.node.Usage()); means != nil {
		m.pusher.OfferUsage(means)
	}
}

func (m *monitor) measureDevices(ctx context.Context, meter *usage.Meter) error {
	reading := m.latest.Load()
	if reading == nil {
		return nil
	}
	started := time.Now()
	measured, err := m.node.MeasureDevices(ctx, reading.Snapshot)
	m.devices.Store(&deviceMeasurement{at: started, usage: measured})
	meter.AddDevices(measured)
	return err
}

type deviceMeasurement struct {
	at    time.Time
	usage []collector.DeviceUsage
}

// gather returns the metrics of the latest reading. Call it only after m.ready is closed.
func (m *monitor) gather() []*dto.MetricFamily {
	m.gathering.Lock()
	defer m.gathering.Unlock()
	input := m.opts.input(*m.latest.Load(), m.node.Usage())
	// A driver that hangs must not leave its last figures standing.
	if measured := m.devices.Load(); measured != nil && time.Since(measured.at) < 3*usage.MeasureDevicesEvery {
		input.Devices = measured.usage
	}
	if m.pusher != nil {
		input.Push = new(m.pusher.Stats())
	}
	return m.gatherer.Gather(input)
}

// logSourceChanges logs the sources whose state has changed, with the causes, which metrics have no room for.
func logSourceChanges(log *slog.Logger, before, after []*headroomv1.Source) {
	var absent []string
	for _, source := range after {
		var was headroomv1.SourceState
		if i := slices.IndexFunc(before, func(old *headroomv1.Source) bool { return old.Name == source.Name }); i >= 0 {
			was = before[i].State
		}
		switch {
		case source.State == was:
		case source.State == headroomv1.SourceState_SOURCE_STATE_FAILED:
			log.Warn("source failed", "source", source.Name, "error", source.Message)
		case source.State == headroomv1.SourceState_SOURCE_STATE_ABSENT:
			absent = append(absent, source.Name)
			log.Debug("source is absent", "source", source.Name, "reason", source.Message)
		case before != nil:
			log.Info("source works", "source", source.Name)
		}
	}
	if len(absent) > 0 {
		log.Info("some sources are absent; log level debug says why", "sources", strings.Join(absent, ","))
	}
}
