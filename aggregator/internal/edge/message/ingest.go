package message

import (
	"errors"
	"fmt"
	"math"
	"time"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CheckReportRequest checks all fields of an exporter's report, except the contents of its snapshot or its change.
func CheckReportRequest(request *headroomv1.ReportRequest) error {
	return service.Mark(service.ErrInvalid, checkReportFields(request))
}

func checkReportFields(request *headroomv1.ReportRequest) error {
	if err := model.CheckName(request.GetNode()); err != nil {
		return err
	}
	snapshot := request.GetSnapshot()
	switch {
	case request.GetPosition() == nil:
		return errors.New("position: missing")
	case request.GetAge().AsDuration() < 0:
		return errors.New("age: negative")
	case snapshot == nil && request.GetReplayed():
		return errors.New("snapshot: missing in a replayed report")
	case snapshot != nil && request.GetChange() != nil:
		return errors.New("change: set together with a snapshot")
	case snapshot != nil && snapshot.GetName() != request.GetNode():
		return fmt.Errorf("snapshot.name: %.60q is not the reporting node, %q", snapshot.GetName(), request.GetNode())
	}
	return checkReportedUsage(request.GetUsage())
}

func checkReportedUsage(usage *headroomv1.Usage) error {
	if usage == nil {
		return nil
	}
	period := usage.GetPeriod().AsDuration()
	if period < time.Millisecond || period > time.Hour {
		return fmt.Errorf("usage.period: %v is not between a millisecond and an hour", period)
	}
	if len(usage.GetNamespaces()) > model.MaxPods+1 {
		return fmt.Errorf("usage.namespaces: more than the limit of %d pods could have", model.MaxPods)
	}
	if err := checkDeviceUsage(usage.GetDevices()); err != nil {
		return err
	}
	for i, own := range usage.GetNamespaces() {
		least := min(own.GetCpus(), own.GetIdleExclusiveCpus())
		most := max(own.GetCpus(), own.GetIdleExclusiveCpus())
		badCPUs := math.IsNaN(least) || least < 0 || most > model.MaxCPUs
		badMemory := own.GetMemoryBytes() < 0 || own.GetMemoryBytes() > amount.Max
		badName := len(own.GetNamespace()) > model.MaxNameBytes
		invalid := badCPUs || badMemory || badName
		if invalid {
			return fmt.Errorf("usage.namespaces[%d]: needs a name of at most %d bytes, CPUs from 0 to %d, and memory from 0 to 2Pi",
				i, model.MaxNameBytes, model.MaxCPUs)
		}
	}
	return nil
}

func checkDeviceUsage(devices []*headroomv1.DeviceUsage) error {
	if len(devices) > model.MaxDevices {
		return fmt.Errorf("usage.devices: past the limit of %d", model.MaxDevices)
	}
	for i, device := range devices {
		hasName := device.GetDevice() != "" && len(device.GetDevice()) <= model.MaxNameBytes
		hasUtilization := device.GetUtilization() >= 0 && device.GetUtilization() <= 1
		hasMemory := device.GetMemoryBytes() >= 0 && device.GetMemoryBytes() <= amount.Max
		if !hasName || !hasUtilization || !hasMemory {
			return fmt.Errorf("usage.devices[%d]: needs a name of at most %d bytes, a utilization from 0 to 1, and memory from 0 to 2Pi",
				i, model.MaxNameBytes)
		}
	}
	return nil
}

// HistoryEntry converts a request that has passed CheckReportRequest, and checks its snapshot or its change. The returned report
// is nil for a heartbeat. base is the node's present report, or nil. A change that does not fit it gives nodereport.ErrSnapshotNeeded.
// HistoryEntry splits the snapshot in place, so the caller must not use the request afterwards.
func HistoryEntry(request *headroomv1.ReportRequest, base *model.Report, received time.Time) (history.Entry, *model.Report, error) {
	// The store keeps microseconds, and a restart must serve the same times.
	now := received.Truncate(time.Microsecond)
	position := request.GetPosition()
	entry := history.Entry{
		Record: model.Record{
			Name:       request.GetNode(),
			ObservedAt: now,
			LastSeen:   now,
			Position:   model.Position{Epoch: position.GetEpoch(), Sequence: position.GetSequence()},
		},
		Since:    now.Add(-request.GetAge().AsDuration()).Truncate(time.Microsecond),
		Replayed: request.GetReplayed(),
		Usage:    reportedUsage(request.GetUsage()),
	}
	if request.GetObservedAt().IsValid() {
		entry.ObservedAt = request.GetObservedAt().AsTime()
	}
	var parsed nodereport.Received
	var err error
	switch {
	case request.GetSnapshot() != nil:
		parsed, err = nodereport.Check(request.GetSnapshot())
	case request.GetChange() != nil:
		parsed, err = nodereport.Apply(base, request.GetChange())
	default:
		return entry, nil, nil
	}
	if err != nil {
		return history.Entry{}, nil, service.Mark(service.ErrInvalid, fmt.Errorf("snapshot of %s: %w", entry.Name, err))
	}
	edgehistory.SetParts(&entry, parsed)
	return entry, parsed.Report, nil
}

func reportedUsage(usage *headroomv1.Usage) *history.Usage {
	if usage == nil {
		return nil
	}
	namespaces := make([]history.NamespaceUsage, len(usage.GetNamespaces()))
	for i, own := range usage.GetNamespaces() {
		namespaces[i] = history.NamespaceUsage{
			Namespace:         own.GetNamespace(),
			CPUs:              own.GetCpus(),
			IdleExclusiveCPUs: own.GetIdleExclusiveCpus(),
			MemoryBytes:       own.GetMemoryBytes(),
		}
	}
	var devices []history.DeviceUsage
	for _, d := range usage.GetDevices() {
		devices = append(devices, history.DeviceUsage{Device: d.GetDevice(), Utilization: d.GetUtilization(), MemoryBytes: d.MemoryBytes})
	}
	return &history.Usage{Period: usage.GetPeriod().AsDuration(), Namespaces: namespaces, Devices: devices}
}

var ingestOutcomes = [...]headroomv1.ReportOutcome{
	ingest.Current:        headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT,
	ingest.Recorded:       headroomv1.ReportOutcome_REPORT_OUTCOME_RECORDED,
	ingest.Superseded:     headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED,
	ingest.SnapshotNeeded: headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED,
}

// ReportResponse returns the answer that an exporter gets to its report.
func ReportResponse(result ingest.Result) *headroomv1.ReportResponse {
	response := &headroomv1.ReportResponse{Outcome: ingestOutcomes[result.Outcome]}
	if result.HasPosition {
		response.Current = &headroomv1.Position{Epoch: result.Position.Epoch, Sequence: result.Position.Sequence}
	}
	return response
}
