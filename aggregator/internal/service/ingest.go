package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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
	if s.Fleet.Sources(request.GetNode()).Deleted() {
		// Should its Node come back, the next heartbeat is answered with a call for the snapshot.
		return &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT, Current: request.GetPosition()}, nil
	}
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
	if err := s.setReport(report, receipt.Generation, now); err != nil {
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
