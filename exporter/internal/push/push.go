// Package push reports a node's state to an aggregator: a snapshot when it
// changes, and heartbeats in between.
package push

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/exporter/internal/spool"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	heartbeatInterval = 10 * time.Second
	firstBackoff      = 250 * time.Millisecond
	longestBackoff    = 10 * time.Second
	// reclaimInterval spaces out moves to a later epoch, so that two exporters with one name do not race. The interval
	// plus one heartbeat must stay below a minute, for two reasons. A node is stale after a minute, in case the other
	// exporter stops. The aggregator also ends a name clash after a minute without such a move.
	reclaimInterval = 30 * time.Second
)

// Stats is how pushing has gone since the start.
type Stats struct {
	// Connected is whether the open stream has had a reply.
	Connected bool
	// Pending is whether the aggregator has yet to accept the latest state.
	Pending bool
	// Snapshots, Heartbeats and Replayed count accepted reports.
	Snapshots, Heartbeats, Replayed int64
	Failures, Superseded            int64
	LastSuccess                     time.Time
	// Spool.Dropped also counts the states that the spool could not take.
	Spool spool.Stats
	// SpoolFailing is set while the state folder cannot be written.
	SpoolFailing bool
}

// Config says where to report, and as whom.
type Config struct {
	Address, StateDir string
	SpoolBytes        int64
	// Credentials is asked at each connection, so that rotated files are used. It returns nil for no TLS, and may be nil.
	Credentials func() (_ *tls.Config, token string, _ error)
}

// Pusher keeps one aggregator up to date with one node.
type Pusher struct {
	Config
	spool       *spool.Spool
	log         *slog.Logger
	dialOptions []grpc.DialOption
	changed     chan struct{}

	// Only Run uses these.
	lastReclaim time.Time
	backoff     *backoff.ExponentialBackOff
	lastFailure string

	// keeping is held to write to the state folder.
	keeping sync.Mutex

	mu       sync.Mutex
	epoch    int64
	latest   *state
	accepted int64 // The sequence that the aggregator holds; 0 when in doubt.
	stats    Stats
	// unspooled counts the states that were replaced while the spool could not take them.
	unspooled int64
	// usage waits for the next report.
	usage *headroomv1.Usage
}

type state struct {
	snapshot   *headroomv1.NodeSnapshot
	sequence   int64
	observedAt time.Time
	// acknowledged is set once the aggregator has had it, and record once the spool has.
	acknowledged bool
	record       *spool.Record
}

// New returns a Pusher, and begins a new epoch. If the state folder cannot be written, the Pusher works without a
// spool.
func New(config Config, log *slog.Logger) *Pusher {
	p := &Pusher{
		Config:  config,
		spool:   spool.New(config.StateDir, config.SpoolBytes),
		log:     log.With("aggregator", config.Address),
		changed: make(chan struct{}, 1),
		latest:  &state{},
		backoff: newBackoff(),
	}
	p.beginEpoch()
	p.checkStateDir()
	return p
}

// newBackoff returns the pauses between attempts to connect. The limit on a pause doubles from firstBackoff to
// longestBackoff. Each pause is a random time between half of the limit and the limit, so that the exporters of a
// fleet do not all return to a restarted aggregator at once.
func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval:     firstBackoff * 3 / 4,
		MaxInterval:         longestBackoff * 3 / 4,
		RandomizationFactor: 1.0 / 3,
		Multiplier:          2,
	}
}

// Offer makes snapshot the state to report, unless it equals the last one. It
// never waits for the aggregator: a state not yet acknowledged goes to the spool.
func (p *Pusher) Offer(snapshot *headroomv1.NodeSnapshot) {
	p.mu.Lock()
	last := p.latest
	if proto.Equal(snapshot, last.snapshot) {
		last.snapshot = snapshot // Frees the older of two equal copies.
		p.mu.Unlock()
		return
	}
	p.latest = &state{snapshot: snapshot, sequence: last.sequence + 1, observedAt: time.Now()}
	away := p.stats.Failures > 0 && !p.stats.Connected
	p.mu.Unlock()
	if !p.keep(last) {
		p.update(func() { p.unspooled++ })
	}
	if away {
		p.keepLatest()
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Close spools what has not been acknowledged. Call it once Run has returned and no more is offered.
func (p *Pusher) Close() error {
	p.keepLatest()
	return p.spool.Close()
}

// OfferUsage has the next report carry usage, which is sent at most once.
func (p *Pusher) OfferUsage(usage *headroomv1.Usage) { p.update(func() { p.usage = usage }) }

// Stats returns the figures so far.
func (p *Pusher) Stats() Stats {
	kept := p.spool.Stats()
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Spool = kept
	stats.Spool.Dropped += p.unspooled
	stats.Pending = p.accepted != p.latest.sequence
	return stats
}

// Run reports from the first Offer until ctx ends.
func (p *Pusher) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { p.watchStateDir(ctx) })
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
		p.keepLatest()
		if sleep(ctx, p.backoff.NextBackOff()) != nil {
			return
		}
	}
}

// converse reports over one stream until it fails.
func (p *Pusher) converse(ctx context.Context) error {
	s, err := openStream(ctx, p.Config, p.dialOptions)
	if err != nil {
		return err
	}
	defer s.close()
	for replayAt := time.Now().Add(rand.N(replayWithin)); ; {
		sent, report := p.nextReport()
		reply, err := s.exchange(report)
		if err != nil {
			return err
		}
		switch outcome := reply.GetOutcome(); {
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT:
			p.noteAccepted(sent, report)
			if err := p.idle(s, &replayAt); err != nil {
				return err
			}
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED && report.Snapshot == nil:
			p.update(func() {
				p.accepted = 0
				p.stats.Connected = true
			})
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED:
			p.update(func() {
				p.accepted = 0
				p.stats.Connected = true
				p.stats.Superseded++
			})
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
func (p *Pusher) nextReport() (*state, *headroomv1.ReportRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.changed: // This report covers it.
	default:
	}
	report := p.reportOf(p.latest)
	report.Usage = p.usage
	p.usage = nil
	if p.accepted != p.latest.sequence {
		report.Snapshot = p.latest.snapshot
	}
	return p.latest, report
}

// reportOf returns a state's heartbeat. It needs the lock.
func (p *Pusher) reportOf(s *state) *headroomv1.ReportRequest {
	return &headroomv1.ReportRequest{
		Node:       s.snapshot.GetName(),
		Position:   &headroomv1.Position{Epoch: p.epoch, Sequence: s.sequence},
		ObservedAt: timestamppb.New(s.observedAt),
		Age:        durationpb.New(time.Since(s.observedAt)),
	}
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
	p.update(func() {
		p.epoch = highest + 1
		p.lastReclaim = time.Now()
	})
	p.checkStateDir()
	return nil
}

func (p *Pusher) noteAccepted(sent *state, report *headroomv1.ReportRequest) {
	if p.lastFailure != "" || p.Stats().LastSuccess.IsZero() {
		p.log.Info("reporting", "node", report.Node, "epoch", p.epoch)
	}
	p.backoff.Reset()
	p.lastFailure = ""
	p.keeping.Lock()
	defer p.keeping.Unlock()
	p.spool.Remove(sent.record, false)
	p.update(func() {
		sent.acknowledged = true
		p.accepted = report.Position.Sequence
		p.stats.Connected = true
		p.stats.LastSuccess = time.Now()
		if report.Snapshot != nil {
			p.stats.Snapshots++
		} else {
			p.stats.Heartbeats++
		}
	})
}

// noteFailure warns once for each kind of failure in an outage.
func (p *Pusher) noteFailure(err error) {
	level := slog.LevelDebug
	kind := status.Code(err).String()
	if kind != p.lastFailure {
		level = slog.LevelWarn
		p.lastFailure = kind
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
