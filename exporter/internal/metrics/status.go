package metrics

import (
	"runtime"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	statusSection = &section{title: "Sources and pushing"}

	buildInfo = statusSection.metric("headroom_exporter_build_info",
		"The exporter's version.", "version", "goversion")
	sourceSuccess = statusSection.metric("headroom_source_success",
		"1 if the latest read of a source worked and 0 if it failed. A source that is absent has no series.", "source")
	sourceAbsent = statusSection.metric("headroom_source_absent",
		"1 if this host does not have the source, which is not a fault, and else 0.", "source")
	sourceDuration = statusSection.metric("headroom_source_duration_seconds",
		"How long the latest read of a source took.", "source")
	sourceLastSuccess = statusSection.metric("headroom_source_last_success_timestamp_seconds",
		"When a source was last read without a fault. No series until then.", "source")
	pushConnected = statusSection.metric("headroom_push_connected",
		"1 while the aggregator answers on an open stream, and else 0.")
	pushPending = statusSection.metric("headroom_push_pending",
		"1 while the aggregator has not accepted the latest state, and else 0.")
	pushReports = statusSection.metric("headroom_push_reports_total",
		"Reports that the aggregator accepted. The kind is snapshot (whole or as a change), heartbeat or replayed.", "kind")
	pushFailures = statusSection.metric("headroom_push_failures_total",
		"Streams to the aggregator that could not be opened, broke or timed out.")
	pushSuperseded = statusSection.metric("headroom_push_superseded_total",
		"Reports that the aggregator refused because it has a later state of the node. One refusal follows the loss of the state folder; "+
			"a steady rise means two exporters with one node name.")
	spoolWritable = statusSection.metric("headroom_spool_writable",
		"1 while the state folder can be written, and else 0. Pushes go on without it, but an outage of the aggregator then leaves a gap in history.")
	spoolStates = statusSection.metric("headroom_spool_states",
		"States that wait in the spool for the aggregator.")
	spoolBytes = statusSection.metric("headroom_spool_bytes",
		"The size of the spool's file.")
	spoolDropped = statusSection.metric("headroom_spool_dropped_total",
		"States lost to a full, torn or failing spool, or refused by the aggregator. History has a gap for them.")
	pushLastSuccess = statusSection.metric("headroom_push_last_success_timestamp_seconds",
		"When the aggregator last accepted a report. No series until then.")
)

func addStatus(s *seriesSet, in Input) {
	s.set(buildInfo, 1, in.Version, runtime.Version())
	for _, source := range in.Reading.Snapshot.Sources {
		absent := source.State == headroomv1.SourceState_SOURCE_STATE_ABSENT
		s.set(sourceAbsent, oneIf(absent), source.Name)
		if !absent {
			s.set(sourceSuccess, oneIf(source.State == headroomv1.SourceState_SOURCE_STATE_OK), source.Name)
		}
	}
	for _, timing := range in.Reading.Sources {
		s.set(sourceDuration, timing.Duration.Seconds(), timing.Name)
		setTimestamp(s, sourceLastSuccess, timing.LastSuccess, timing.Name)
	}
	if stats := in.Push; stats != nil {
		s.set(pushConnected, oneIf(stats.Connected))
		s.set(pushPending, oneIf(stats.Pending))
		s.set(pushReports, float64(stats.Snapshots), "snapshot")
		s.set(pushReports, float64(stats.Heartbeats), "heartbeat")
		s.set(pushReports, float64(stats.Replayed), "replayed")
		s.set(spoolWritable, oneIf(!stats.SpoolFailing))
		s.set(spoolStates, float64(stats.Spool.States))
		s.set(spoolBytes, float64(stats.Spool.Bytes))
		s.set(spoolDropped, float64(stats.Spool.Dropped))
		s.set(pushFailures, float64(stats.Failures))
		s.set(pushSuperseded, float64(stats.Superseded))
		setTimestamp(s, pushLastSuccess, stats.LastSuccess)
	}
}

func setTimestamp(s *seriesSet, f *family, at time.Time, labels ...string) {
	if !at.IsZero() {
		s.set(f, float64(at.UnixMilli())/1000, labels...)
	}
}
