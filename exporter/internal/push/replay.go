package push

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/exporter/internal/spool"
)

const (
	// The replay starts at a random time within replayWithin, and pauses for up to replayEvery between states. That
	// spreads out the spools of a whole fleet, and lets every node's current state go first.
	replayWithin = 5 * time.Second
	replayEvery  = 100 * time.Millisecond
)

// spoolState puts a state in the spool, unless it is there already or the aggregator has it. It reports false if the
// spool failed.
func (p *Pusher) spoolState(s *state) bool {
	p.stateDirMu.Lock()
	defer p.stateDirMu.Unlock()
	p.mu.Lock()
	report := p.heartbeatFor(s)
	wanted := s.snapshot != nil && !s.acknowledged && s.record == nil
	report.Snapshot = s.snapshot
	report.Age = nil
	p.mu.Unlock()
	if !wanted {
		return true
	}
	record, err := p.spool.Add(report, s.observedAt)
	if err != nil {
		p.noteSpoolError(err)
		return false
	}
	p.update(func() { s.record = record })
	return true
}

func (p *Pusher) spoolLatest() {
	p.mu.Lock()
	latest := p.latest
	p.mu.Unlock()
	p.spoolState(latest)
}

// idle replays the spool until the node changes or a heartbeat is due.
func (p *Pusher) replayUntilNextReport(s *stream, replayAt *time.Time) error {
	heartbeat := time.NewTimer(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		var replay <-chan time.Time
		if p.spool.Stats().States > 0 {
			replay = time.After(time.Until(*replayAt))
		}
		select {
		case <-p.changed:
			if !time.Now().After(*replayAt) || replay == nil {
				return nil
			}
			// A node that changes all the time must still replay its spool.
			return p.replayNewest(s, replayAt)
		case <-heartbeat.C:
			return nil
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-replay:
			if err := p.replayNewest(s, replayAt); err != nil {
				return err
			}
		}
	}
}

func (p *Pusher) replayNewest(s *stream, next *time.Time) error {
	record, report := p.spool.Newest()
	if record == nil || p.isLatest(record) {
		*next = time.Now().Add(replayEvery)
		return nil
	}
	report.Replayed = true
	report.Age = durationpb.New(max(0, time.Since(record.Since)))
	_, err := s.exchange(report)
	// The aggregator has just accepted the current state, so these codes refuse the old state, and not the exporter.
	code := status.Code(err)
	refused := code == codes.InvalidArgument || code == codes.PermissionDenied
	if err == nil || refused || proto.Size(report) > maxMessageBytes {
		p.spool.Remove(record, err != nil)
	}
	*next = time.Now().Add(rand.N(replayEvery))
	if err == nil {
		p.update(func() { p.stats.Replayed++ })
	}
	return err
}

func (p *Pusher) isLatest(r *spool.Record) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest.record == r
}
