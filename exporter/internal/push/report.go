package push

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// reportUntilFailure opens a stream and reports over it until the stream fails.
func (p *Pusher) reportUntilFailure(ctx context.Context) error {
	s, err := openStream(ctx, p.Config, p.dialOptions)
	if err != nil {
		return err
	}
	defer s.close()
	replayAt := time.Now().Add(rand.N(replayWithin))
	for {
		sent, report, followsAccepted := p.nextReport()
		parts := p.acceptedParts
		if report.Snapshot != nil {
			parts, _ = nodeparts.Split(proto.CloneOf(report.Snapshot))
		}
		if followsAccepted {
			report.Change = nodeparts.Change(p.acceptedParts, parts)
		}
		if report.Change != nil {
			report.Snapshot = nil
		}
		reply, err := s.exchange(report)
		if err != nil {
			return err
		}
		outcome := reply.GetOutcome()
		switch {
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT:
			p.acceptedParts = parts
			p.noteAccepted(sent, report)
			if err := p.replayUntilNextReport(s, &replayAt); err != nil {
				return err
			}
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED && report.Snapshot == nil:
			p.update(func() {
				p.accepted = 0
				p.stats.Connected = true
				if report.Change != nil && p.usage == nil {
					p.usage = report.Usage // The usage of a refused change has not been stored.
				}
			})
		case outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED:
			p.update(func() {
				p.accepted = 0
				p.stats.Connected = true
				p.stats.Superseded++
			})
			if err := p.advanceEpoch(s.ctx, report.Node, reply.GetCurrent().GetEpoch()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unexpected reply %v", outcome)
		}
	}
}

// nextReport returns the latest state and the report for it. The report is a heartbeat if the aggregator should
// already hold that state, even on a new stream. That spares a restarted aggregator the snapshots of the whole fleet.
// followsAccepted is set if the aggregator should hold the state just before it.
func (p *Pusher) nextReport() (_ *state, _ *headroomv1.ReportRequest, followsAccepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.changed: // This report covers the change.
	default:
	}
	report := p.heartbeatFor(p.latest)
	report.Usage = p.usage
	p.usage = nil
	if p.accepted != p.latest.sequence {
		report.Snapshot = p.latest.snapshot
	}
	return p.latest, report, p.accepted != 0 && p.accepted == p.latest.sequence-1
}

// heartbeatFor returns a report of a state without its snapshot. The caller holds p.mu.
func (p *Pusher) heartbeatFor(s *state) *headroomv1.ReportRequest {
	return &headroomv1.ReportRequest{
		Node:       s.snapshot.GetName(),
		Position:   &headroomv1.Position{Epoch: p.epoch, Sequence: s.sequence},
		ObservedAt: timestamppb.New(s.observedAt),
		Age:        durationpb.New(time.Since(s.observedAt)),
	}
}

// advanceEpoch moves to an epoch after the one that the aggregator holds for the node.
func (p *Pusher) advanceEpoch(ctx context.Context, node string, aggregatorEpoch int64) error {
	highest := max(p.epoch, aggregatorEpoch)
	if highest == math.MaxInt64 {
		return fmt.Errorf("no epoch comes after the aggregator's %d", aggregatorEpoch)
	}
	if since := time.Since(p.lastAdvance); since < 4*reclaimInterval {
		p.log.Warn("another exporter reports under this node's name; give each its own --node-name", "node", node)
		if err := sleep(ctx, reclaimInterval-since); err != nil {
			return err
		}
	} else {
		p.log.Info("the aggregator holds a later state; moving past its epoch", "node", node, "epoch", aggregatorEpoch)
	}
	p.update(func() {
		p.epoch = highest + 1
		p.lastAdvance = time.Now()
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
	p.stateDirMu.Lock()
	defer p.stateDirMu.Unlock()
	p.spool.Remove(sent.record, false)
	p.update(func() {
		sent.acknowledged = true
		p.accepted = report.Position.Sequence
		p.stats.Connected = true
		p.stats.LastSuccess = time.Now()
		if report.Snapshot != nil || report.Change != nil {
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
	p.update(func() {
		p.stats.Connected = false
		p.stats.Failures++
	})
}
