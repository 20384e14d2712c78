// Package push reports a node's state to an aggregator: a snapshot when it
// changes, and heartbeats in between.
package push

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	heartbeatInterval = 10 * time.Second
	firstBackoff      = 250 * time.Millisecond
	longestBackoff    = 10 * time.Second
	// reclaimInterval spaces out moves to a later epoch, so that two exporters
	// with one name do not race. With a heartbeat added it is still less than
	// the minute after which a node is stale, in case the other one stops.
	reclaimInterval = 30 * time.Second
)

// Stats is how pushing has gone since the start.
type Stats struct {
	// Connected is whether the open stream has had a reply.
	Connected bool
	// Pending is whether the aggregator has yet to accept the latest state.
	Pending bool
	// Snapshots and Heartbeats count accepted reports.
	Snapshots, Heartbeats int64
	Failures, Superseded  int64
	LastSuccess           time.Time
}

// Pusher keeps one aggregator up to date with one node.
type Pusher struct {
	address, stateDir string
	log               *slog.Logger
	dialOptions       []grpc.DialOption
	changed           chan struct{}

	// Only Run uses these.
	epoch       int64
	lastReclaim time.Time
	backoff     time.Duration
	lastFailure string

	mu       sync.Mutex
	latest   state
	accepted int64 // The sequence that the aggregator holds; 0 when in doubt.
	stats    Stats
	// usage waits for the next report.
	usage *headroomv1.Usage
}

type state struct {
	snapshot   *headroomv1.NodeSnapshot
	sequence   int64
	observedAt time.Time
}

// New returns a Pusher for the aggregator at address, and begins a new epoch
// in stateDir. It fails only if that folder is unusable.
func New(address, stateDir string, log *slog.Logger) (*Pusher, error) {
	last, err := storedEpoch(stateDir, log)
	if err != nil {
		return nil, err
	}
	if err := storeEpoch(stateDir, last+1); err != nil {
		return nil, err
	}
	return &Pusher{
		address: address, stateDir: stateDir, log: log.With("aggregator", address),
		changed: make(chan struct{}, 1), epoch: last + 1, backoff: firstBackoff,
	}, nil
}

// Offer makes snapshot the state to report, unless it equals the last one. It
// never waits for the aggregator: a state not yet sent gives way to the next.
func (p *Pusher) Offer(snapshot *headroomv1.NodeSnapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unchanged := proto.Equal(snapshot, p.latest.snapshot)
	p.latest.snapshot = snapshot // Frees the older of two equal copies.
	if unchanged {
		return
	}
	p.latest.sequence++
	p.latest.observedAt = time.Now()
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// OfferUsage has the next report carry usage, which is sent at most once.
func (p *Pusher) OfferUsage(usage *headroomv1.Usage) { p.update(func() { p.usage = usage }) }

// Stats returns the figures so far.
func (p *Pusher) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Pending = p.accepted != p.latest.sequence
	return stats
}

// Run reports from the first Offer until ctx ends.
func (p *Pusher) Run(ctx context.Context) {
	select {
	case <-p.changed:
	case <-ctx.Done():
		return
	}
	for {
		err := p.converse(ctx)
		if ctx.Err() != nil {
			return
		}
		p.noteFailure(err)
		// Jitter keeps a fleet from returning to a restarted aggregator as one.
		if sleep(ctx, p.backoff/2+rand.N(p.backoff/2)) != nil {
			return
		}
		p.backoff = min(2*p.backoff, longestBackoff)
	}
}

// converse reports over one stream until it fails.
func (p *Pusher) converse(ctx context.Context) error {
	s, err := openStream(ctx, p.address, p.dialOptions)
	if err != nil {
		return err
	}
	defer s.close()
	for {
		report := p.nextReport()
		reply, err := s.exchange(report)
		if err != nil {
			return err
		}
		switch outcome := reply.GetOutcome(); {
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT:
			p.noteAccepted(report)
			select {
			case <-p.changed:
			case <-time.After(heartbeatInterval):
			case <-s.ctx.Done():
				return context.Cause(s.ctx)
			}
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED && report.Snapshot == nil:
			p.update(func() { p.accepted, p.stats.Connected = 0, true })
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED:
			p.update(func() { p.accepted, p.stats.Connected = 0, true; p.stats.Superseded++ })
			if err := p.reclaim(s.ctx, report.Node, reply.GetCurrent().GetEpoch()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unexpected reply %v", outcome)
		}
	}
}

// nextReport is a heartbeat if the aggregator should hold the latest state,
// even on a new stream: that spares a restarted one the whole fleet's snapshots.
func (p *Pusher) nextReport() *headroomv1.ReportRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.changed: // This report covers it.
	default:
	}
	report := &headroomv1.ReportRequest{
		Node:       p.latest.snapshot.GetName(),
		Position:   &headroomv1.Position{Epoch: p.epoch, Sequence: p.latest.sequence},
		ObservedAt: timestamppb.New(p.latest.observedAt),
		Age:        durationpb.New(time.Since(p.latest.observedAt)),
		Usage:      p.usage,
	}
	p.usage = nil
	if p.accepted != p.latest.sequence {
		report.Snapshot = p.latest.snapshot
	}
	return report
}

// reclaim moves past the epoch that the aggregator holds for node.
func (p *Pusher) reclaim(ctx context.Context, node string, theirs int64) error {
	highest := max(p.epoch, theirs)
	if highest == math.MaxInt64 {
		return fmt.Errorf("no epoch comes after the aggregator's %d", theirs)
	}
	if since := time.Since(p.lastReclaim); since < 4*reclaimInterval {
		p.log.Warn("another exporter reports under this node's name; give each its own --node-name", "node", node)
		if err := sleep(ctx, reclaimInterval-since); err != nil {
			return err
		}
	} else {
		p.log.Info("the aggregator holds a later state; moving past its epoch", "node", node, "epoch", theirs)
	}
	p.epoch, p.lastReclaim = highest+1, time.Now()
	if err := storeEpoch(p.stateDir, p.epoch); err != nil {
		p.log.Warn("cannot store the epoch; the aggregator will supply it after a restart", "error", err)
	}
	return nil
}

func (p *Pusher) noteAccepted(report *headroomv1.ReportRequest) {
	if p.lastFailure != "" || p.Stats().LastSuccess.IsZero() {
		p.log.Info("reporting", "node", report.Node, "epoch", p.epoch)
	}
	p.backoff, p.lastFailure = firstBackoff, ""
	p.update(func() {
		p.accepted, p.stats.Connected, p.stats.LastSuccess = report.Position.Sequence, true, time.Now()
		if report.Snapshot != nil {
			p.stats.Snapshots++
		} else {
			p.stats.Heartbeats++
		}
	})
}

// noteFailure warns once for each kind of failure in an outage.
func (p *Pusher) noteFailure(err error) {
	level, kind := slog.LevelDebug, status.Code(err).String()
	if kind != p.lastFailure {
		level, p.lastFailure = slog.LevelWarn, kind
	}
	p.log.Log(context.Background(), level, "cannot report; retrying", "error", err)
	p.update(func() { p.stats.Connected = false; p.stats.Failures++ })
}

func (p *Pusher) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
