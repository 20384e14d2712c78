package past

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// AllocationRequest asks for one page of allocations. The query's Limit is the size of the page.
type AllocationRequest struct {
	history.AllocationQuery
	// HasSince is false when the caller left the period's start open, and so asks for whatever is still kept.
	HasSince bool
}

// AllocationPage is one page of allocations.
type AllocationPage struct {
	Allocations []*history.Interval
	// Next is the After of the next page's query. It is nil on the last page.
	Next *history.AllocationKey
	// Reliability has its Completeness, and its warnings about gaps, only on the last page.
	Reliability
}

// ListAllocations returns a page of the allocations that overlap a period.
func (s *Service) ListAllocations(ctx context.Context, request AllocationRequest) (AllocationPage, error) {
	err := cmp.Or(s.health.CheckStore(), checkPeriod(request.Since, request.Until), checkCPUFilter(request), s.checkHasCome("since", request.Since))
	if err != nil {
		return AllocationPage{}, err
	}
	// One more allocation than the page can take shows whether there is a next page.
	query := request.AllocationQuery
	query.Limit++
	device, err := s.findDevice(ctx, query)
	if err != nil {
		return AllocationPage{}, service.Mark(service.ErrUnavailable, err)
	}
	query.SameDevices = device.refs
	found, err := s.store.Allocations(ctx, query)
	if err != nil {
		return AllocationPage{}, service.Mark(service.ErrUnavailable, err)
	}
	page := AllocationPage{Allocations: found}
	if len(found) > request.Limit {
		page.Allocations = found[:request.Limit]
		last := found[request.Limit-1]
		page.Next = &history.AllocationKey{Start: last.Start, Digest: last.Digest, Node: last.Node}
	}
	if page.Next == nil {
		// Gaps take a search of the whole period, which only the query for the last page has made too.
		page.Reliability, err = s.reliabilityOf(ctx, request, device, len(found) == 0)
		if err != nil {
			return AllocationPage{}, service.Mark(service.ErrUnavailable, err)
		}
	}
	s.warnOfExpiryAndSamples(request, &page)
	return page, nil
}

// foundDevice is the devices that have the name which a query gives.
type foundDevice struct {
	refs []history.DeviceRef
	// isFromExporter is set if only an exporter tells who has one of the devices.
	isFromExporter bool
}

// findDevice looks for a query's device in history, and among the fleet's present devices.
// History's inventories lack the devices of DRA drivers, and those that came after the query's period.
func (s *Service) findDevice(ctx context.Context, query history.AllocationQuery) (foundDevice, error) {
	if query.Device == "" {
		return foundDevice{}, nil
	}
	refs, err := s.store.DevicesNamed(ctx, query)
	if err != nil {
		return foundDevice{}, err
	}
	found := foundDevice{refs: refs, isFromExporter: len(refs) > 0}
	name := history.ParseDeviceName(query.Device)
	for node, item := range s.cluster.Fleet.Snapshot().Items() {
		isOnOtherNode := query.Node != "" && node != query.Node
		if isOnOtherNode || item.Opaque || !name.IsAmong(item.ID, item.UUID, item.Address) {
			continue
		}
		found.refs = append(found.refs, history.DeviceRef{Node: node, ID: item.ID})
		found.isFromExporter = found.isFromExporter || item.Origin != class.DRA
	}
	return found, nil
}

func checkCPUFilter(request AllocationRequest) error {
	if request.CPU == nil {
		return nil
	}
	if request.Node == "" || *request.CPU < 0 {
		return service.Mark(service.ErrInvalid, errors.New("cpu: must be a CPU's number, and needs a node"))
	}
	return nil
}

// reliabilityOf says how much is known of the nodes and the period that a request asks about.
func (s *Service) reliabilityOf(ctx context.Context, request AllocationRequest, device foundDevice, isEmpty bool) (Reliability, error) {
	r := Reliability{Completeness: AllKnown}
	earliest, err := s.store.Earliest(ctx)
	if err != nil {
		return r, err
	}
	if earliest.IsZero() || request.Until.Before(earliest) {
		r.warn(BeforeHistory{Begins: earliest}, NothingKnown)
		return r, nil
	}
	oldest := s.retention.Bounds().Oldest
	if request.HasSince && request.Since.Before(earliest) && earliest.After(oldest) {
		r.warn(BeforeHistory{Begins: earliest}, PartlyKnown)
	}
	query := history.CoverageQuery{
		Since:         slices.MaxFunc([]time.Time{request.Since, earliest, oldest}, time.Time.Compare),
		Until:         slices.MinFunc([]time.Time{request.Until, s.now()}, time.Time.Compare),
		Nodes:         nodesAskedAbout(request, device),
		NeedsExporter: request.CPU != nil || device.isFromExporter,
		StaleAfter:    s.cluster.StaleAfter(),
	}
	var coverage history.Coverage
	if !query.Until.Before(query.Since) {
		coverage, err = s.store.Coverage(ctx, query)
		if err != nil {
			return r, err
		}
	}
	nodeIsUnknown := request.Node != "" && s.cluster.Fleet.Snapshot().Get(request.Node) == nil
	switch {
	case isEmpty && nodeIsUnknown && !coverage.AnyKnown:
		r.warn(UnknownNode{Name: request.Node}, NothingKnown)
	case isEmpty && request.Device != "" && len(device.refs) == 0:
		r.warn(UnknownDevice{Name: request.Device}, NothingKnown)
	default:
		r.addCoverage(coverage)
	}
	return r, nil
}

// nodesAskedAbout returns nil for the whole fleet.
func nodesAskedAbout(request AllocationRequest, device foundDevice) []string {
	if request.Node != "" {
		return []string{request.Node}
	}
	var nodes []string
	for _, ref := range device.refs {
		if ref.Node == "" {
			return nil // Several nodes can use the device.
		}
		nodes = append(nodes, ref.Node)
	}
	return nodes
}

func (s *Service) warnOfExpiryAndSamples(request AllocationRequest, page *AllocationPage) {
	oldest := s.retention.Bounds().Oldest
	startsTooEarly := request.HasSince && request.Since.Before(oldest)
	if startsTooEarly || request.Until.Before(oldest) {
		page.warn(MayHaveExpired{Oldest: oldest}, PartlyKnown)
	}
	fleet := s.cluster.Fleet.Snapshot()
	onSampleNode := func(allocation *history.Interval) bool { return fleet.Row(allocation.Node).Sample }
	if slices.ContainsFunc(page.Allocations, onSampleNode) {
		page.Warnings = append(page.Warnings, SampleData{})
	}
}
