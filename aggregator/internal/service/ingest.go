package service

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Prepare checks a snapshot or a heartbeat that came at a time, and uses it up. encoded is the snapshot as it came, or nil.
func (s *Service) Prepare(request *headroomv1.ReportRequest, encoded []byte, received time.Time) (*Commit, error) {
	if err := checkReport(request); err != nil {
		return nil, Mark(ErrInvalid, err)
	}
	name := request.GetNode()
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	// The store keeps microseconds, and a restart must serve the same.
	now := received.Truncate(time.Microsecond)
	c := &Commit{done: make(chan struct{}), entry: history.Entry{
		Record: model.Record{
			Name:       name,
			ObservedAt: now,
			LastSeen:   now,
			Position:   model.Position{Epoch: request.GetPosition().GetEpoch(), Sequence: request.GetPosition().GetSequence()},
		},
		Since:    now.Add(-request.GetAge().AsDuration()).Truncate(time.Microsecond),
		Replayed: request.GetReplayed(),
		Usage:    request.GetUsage(),
	}}
	if request.GetObservedAt().IsValid() {
		c.entry.ObservedAt = request.GetObservedAt().AsTime()
	}
	if snapshot := request.GetSnapshot(); snapshot != nil {
		var err error
		c.report, snapshot, err = model.CheckReport(snapshot, encoded)
		if err != nil {
			return nil, Mark(ErrInvalid, fmt.Errorf("snapshot of %s: %w", name, err))
		}
		c.entry.Snapshot = c.report.Encoded
		c.entry.Parts = history.Split(snapshot, c.entry.Position)
	}
	return c, nil
}

func checkReport(request *headroomv1.ReportRequest) error {
	if err := model.CheckName(request.GetNode()); err != nil {
		return err
	}
	switch snapshot := request.GetSnapshot(); {
	case request.GetPosition() == nil:
		return errors.New("position: missing")
	case request.GetAge().AsDuration() < 0:
		return errors.New("age: negative")
	case snapshot == nil && request.GetReplayed():
		return errors.New("snapshot: missing in a replayed report")
	case snapshot != nil && snapshot.GetName() != request.GetNode():
		return fmt.Errorf("snapshot.name: %.60q is not the reporting node, %q", snapshot.GetName(), request.GetNode())
	}
	return checkUsage(request.GetUsage())
}

func checkUsage(usage *headroomv1.Usage) error {
	if period := usage.GetPeriod().AsDuration(); usage != nil && (period < time.Millisecond || period > time.Hour) {
		return fmt.Errorf("usage.period: %v is not between a millisecond and an hour", period)
	}
	if len(usage.GetNamespaces()) > model.MaxPods+1 {
		return fmt.Errorf("usage.namespaces: more than the limit of %d pods could have", model.MaxPods)
	}
	for i, own := range usage.GetNamespaces() {
		least := min(own.GetCpus(), own.GetIdleExclusiveCpus())
		most := max(own.GetCpus(), own.GetIdleExclusiveCpus())
		if math.IsNaN(least) || least < 0 || most > model.MaxCPUs || own.GetMemoryBytes() < 0 || own.GetMemoryBytes() > amount.Max || len(own.GetNamespace()) > model.MaxNameBytes {
			return fmt.Errorf("usage.namespaces[%d]: needs a name of at most %d bytes, CPUs from 0 to %d, and memory from 0 to 2Pi", i, model.MaxNameBytes, model.MaxCPUs)
		}
	}
	return nil
}

// apply gives the fleet what the store has made of a report. The caller must publish the change.
func (s *Service) apply(c *Commit, receipt model.Receipt) (*headroomv1.ReportResponse, error) {
	if receipt.EpochTooHigh {
		return nil, Mark(ErrInvalid, errors.New("position.epoch: too high, which would leave the node no later epoch; remove the exporter's epoch file"))
	}
	if receipt.StandIn != nil {
		c.report = receipt.StandIn
	}
	response := &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT}
	e := &c.entry
	if receipt.Generation > 0 {
		response.Current = &headroomv1.Position{Epoch: receipt.Position.Epoch, Sequence: receipt.Position.Sequence}
	}
	var err error
	switch {
	case e.Replayed:
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_RECORDED
		if receipt.Current && receipt.Generation > s.Fleet.Sources(e.Name).Generation {
			err = s.setReport(c.report, receipt.Generation, e.Since)
		}
	case c.report != nil && receipt.Current:
		err = s.setReport(c.report, receipt.Generation, e.LastSeen)
	case receipt.Current && s.Fleet.Batch().Heartbeat(e.Name, receipt.Generation, e.LastSeen):
	case c.report != nil || receipt.Generation > 0 && e.Position.Before(receipt.Position):
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED
	default:
		// The store lacks the state after a deletion or a name clash. Memory lacks it if the reply to a commit was lost.
		response.Outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED
	}
	return response, err
}
