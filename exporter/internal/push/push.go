// Package push reports a node's state to an aggregator: a snapshot at first,
// then what has changed, and heartbeats in between.
package push

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/exporter/internal/spool"
	"github.com/headroom/headroom/internal/nodeparts"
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

// Stats says how pushing has gone since the exporter started.
type Stats struct {
	// Connected is true if the open stream has had a reply.
	Connected bool
	// Pending is true if the aggregator has yet to accept the latest state.
	Pending bool
	// Snapshots, Heartbeats and Replayed count accepted reports. Snapshots includes the changes.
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
	// Credentials is called for each connection, so that rotated files are used. A nil config means no TLS. The function
	// may be nil.
	Credentials func() (_ *tls.Config, token string, _ error)
}

// Pusher keeps one aggregator up to date with one node.
type Pusher struct {
	Config
	spool       *spool.Spool
	log         *slog.Logger
	dialOptions []grpc.DialOption
	changed     chan struct{}

	// Only Run uses these fields, so they need no lock.
	lastAdvance time.Time
	backoff     *backoff.ExponentialBackOff
	lastFailure string
	// acceptedParts is the last state that the aggregator accepted, from which the next change is worked out.
	acceptedParts nodeparts.Node

	// stateDirMu lets one goroutine at a time write to the state folder.
	stateDirMu sync.Mutex

	mu     sync.Mutex
	epoch  int64
	latest *state
	// accepted is the sequence number that the aggregator holds. It is 0 when that is unknown.
	accepted int64
	stats    Stats
	// unspooled counts the states that were replaced while the spool could not take them.
	unspooled int64
	// usage is sent with the next report.
	usage *headroomv1.Usage
}

// state is one snapshot of the node, and how far it has been delivered.
type state struct {
	snapshot   *headroomv1.NodeSnapshot
	sequence   int64
	observedAt time.Time
	// acknowledged is set once the aggregator has accepted the state. record is set once the state is in the spool.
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
		last.snapshot = snapshot // This frees the older of the two equal copies.
		p.mu.Unlock()
		return
	}
	p.latest = &state{snapshot: snapshot, sequence: last.sequence + 1, observedAt: time.Now()}
	disconnected := p.stats.Failures > 0 && !p.stats.Connected
	p.mu.Unlock()
	if !p.spoolState(last) {
		p.update(func() { p.unspooled++ })
	}
	if disconnected {
		p.spoolLatest()
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Close spools what has not been acknowledged. Call it once Run has returned and no more is offered.
func (p *Pusher) Close() error {
	p.spoolLatest()
	return p.spool.Close()
}

// OfferUsage has the next report carry usage, which is sent at most once.
func (p *Pusher) OfferUsage(usage *headroomv1.Usage) { p.update(func() { p.usage = usage }) }

// Stats returns the counters and the state of the connection.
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
		err := p.reportUntilFailure(ctx)
		if ctx.Err() != nil {
			return
		}
		p.noteFailure(err)
		p.spoolLatest()
		if sleep(ctx, p.backoff.NextBackOff()) != nil {
			return
		}
	}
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
