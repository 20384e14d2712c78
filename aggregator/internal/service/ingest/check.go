package ingest

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Prepare checks a snapshot or a heartbeat, and takes ownership of the request. encoded is the snapshot as it was
// received, or nil.
func (s *Service) Prepare(request *headroomv1.ReportRequest, encoded []byte, received time.Time) (*Commit, error) {
	if err := checkReport(request); err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	name := request.GetNode()
	if err := s.health.CheckStore(); err != nil {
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
			return nil, service.Mark(service.ErrInvalid, fmt.Errorf("snapshot of %s: %w", name, err))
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
		badCPUs := math.IsNaN(least) || least < 0 || most > model.MaxCPUs
		badMemory := own.GetMemoryBytes() < 0 || own.GetMemoryBytes() > amount.Max
		if badCPUs || badMemory || len(own.GetNamespace()) > model.MaxNameBytes {
			return fmt.Errorf("usage.namespaces[%d]: needs a name of at most %d bytes, CPUs from 0 to %d, and memory from 0 to 2Pi", i, model.MaxNameBytes, model.MaxCPUs)
		}
	}
	return nil
}
