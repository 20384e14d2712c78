package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store keeps what exporters report and what administrators define.
type Store interface {
	SaveSnapshot(context.Context, fleet.Record) (fleet.Receipt, error)
	Heartbeat(ctx context.Context, name string, at fleet.Position, seen time.Time) (fleet.Receipt, error)
	LoadNodes(ctx context.Context, each func(fleet.Record) error) error
	Revise(ctx context.Context, next func(latest []*fleet.Definition) ([]*fleet.Definition, error)) error
	Revisions(context.Context, fleet.Ref) ([]*fleet.Definition, error)
	LoadDefinitions(ctx context.Context, each func(*fleet.Definition, error)) error
	Ping(context.Context) error
}

// Restore loads the stored fleet, and has later reports committed to the store.
// A node that cannot be read stays stored and keeps no other from loading.
func (s *Service) Restore(ctx context.Context, store Store, log *slog.Logger) error {
	s.store = store
	captures := s.Fleet.View()
	err := store.LoadDefinitions(ctx, func(d *fleet.Definition, err error) {
		if err != nil {
			log.Error("leaving out a stored object that this release cannot read", "object", d.Ref, "error", err)
			return
		}
		s.Fleet.Define(d)
	})
	if err != nil {
		return err
	}
	return store.LoadNodes(ctx, func(stored fleet.Record) error {
		if node := captures.Get(stored.Name); node != nil && node.Report != nil {
			log.Warn("serving a capture in place of the stored node, until its exporter reports", "node", stored.Name)
			return nil
		}
		report, err := fleet.DecodeReport(stored.Snapshot)
		if err == nil {
			err = s.Fleet.SetReport(report, stored.Generation, stored.LastSeen)
		}
		if err != nil {
			log.Error("leaving out a stored node until its exporter reports", "node", stored.Name, "error", err)
		}
		return nil
	})
}

// Report commits a snapshot or a heartbeat, and only then applies and acknowledges it.
func (s *Service) Report(ctx context.Context, request *headroomv1.ReportRequest) (*headroomv1.ReportResponse, error) {
	if err := fleet.CheckName(request.GetNode()); err != nil {
		return nil, Mark(ErrInvalid, err)
	}
	if request.GetPosition() == nil {
		return nil, Mark(ErrInvalid, errors.New("position: missing"))
	}
	at := fleet.Position{Epoch: request.GetPosition().GetEpoch(), Sequence: request.GetPosition().GetSequence()}
	// The store keeps microseconds, and a restart must serve the same.
	now := time.Now().Truncate(time.Microsecond)
	if request.GetSnapshot() == nil {
		return s.heartbeat(ctx, request.GetNode(), at, now)
	}
	return s.snapshot(ctx, request, at, now)
}

func (s *Service) snapshot(ctx context.Context, request *headroomv1.ReportRequest, at fleet.Position, now time.Time) (*headroomv1.ReportResponse, error) {
	name := request.GetNode()
	if inner := request.GetSnapshot().GetName(); inner != name {
		return nil, Mark(ErrInvalid, fmt.Errorf("snapshot.name: %.60q is not the reporting node, %q", inner, name))
	}
	report, err := fleet.NewReport(request.GetSnapshot())
	if err != nil {
		return nil, Mark(ErrInvalid, fmt.Errorf("snapshot of %s: %w", name, err))
	}
	if !s.Fleet.HasRoom(name) {
		return nil, fleet.ErrFull
	}
	observed := now
	if request.GetObservedAt().IsValid() {
		observed = request.GetObservedAt().AsTime()
	}
	receipt, err := s.store.SaveSnapshot(ctx, fleet.Record{Name: name, Position: at, Snapshot: report.Encoded, ObservedAt: observed, LastSeen: now})
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	if !receipt.Current {
		return acknowledge(headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED, receipt), nil
	}
	if err := s.Fleet.SetReport(report, receipt.Generation, now); err != nil {
		return nil, err
	}
	return acknowledge(headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT, receipt), nil
}

func (s *Service) heartbeat(ctx context.Context, name string, at fleet.Position, now time.Time) (*headroomv1.ReportResponse, error) {
	receipt, err := s.store.Heartbeat(ctx, name, at, now)
	switch {
	case err != nil:
		return nil, Mark(ErrUnavailable, err)
	case receipt.Current && s.Fleet.Touch(name, receipt.Generation, now):
		return acknowledge(headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT, receipt), nil
	case receipt.Generation > 0 && at.Before(receipt.Position):
		return acknowledge(headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED, receipt), nil
	}
	// The store lacks the state, or memory does because a commit's reply was lost.
	return acknowledge(headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED, receipt), nil
}

func acknowledge(outcome headroomv1.ReportOutcome, receipt fleet.Receipt) *headroomv1.ReportResponse {
	response := &headroomv1.ReportResponse{Outcome: outcome}
	if receipt.Generation > 0 {
		response.Current = &headroomv1.Position{Epoch: receipt.Position.Epoch, Sequence: receipt.Position.Sequence}
	}
	return response
}
