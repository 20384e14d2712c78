package past

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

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
	Next     *history.AllocationKey
	Warnings []Warning
}

// Warning is a reason not to take a page of allocations at face value.
type Warning interface{ isWarning() }

// MayHaveExpired warns that the period reaches back to before Oldest, the earliest time that detail is kept for.
type MayHaveExpired struct{ Oldest time.Time }

// UnknownNode warns that the page is empty and that the fleet has no node of the name, which may be mistyped.
type UnknownNode struct{ Name string }

// SampleData warns that the page has allocations on a node of the sample fleet.
type SampleData struct{}

func (MayHaveExpired) isWarning() {}
func (UnknownNode) isWarning()    {}
func (SampleData) isWarning()     {}

// ListAllocations returns a page of the allocations that overlap a period.
func (s *Service) ListAllocations(ctx context.Context, request AllocationRequest) (AllocationPage, error) {
	err := cmp.Or(s.health.CheckStore(), checkPeriod(request.Since, request.Until), checkCPUFilter(request))
	if err != nil {
		return AllocationPage{}, err
	}
	// One more allocation than the page can take shows whether there is a next page.
	query := request.AllocationQuery
	query.Limit++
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
	page.Warnings = s.allocationWarnings(request, page.Allocations)
	return page, nil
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

func (s *Service) allocationWarnings(request AllocationRequest, found []*history.Interval) (warnings []Warning) {
	oldest := s.retention.Bounds().Oldest
	startsTooEarly := request.HasSince && request.Since.Before(oldest)
	if startsTooEarly || request.Until.Before(oldest) {
		warnings = append(warnings, MayHaveExpired{Oldest: oldest})
	}
	fleet := s.cluster.Fleet.Snapshot()
	nodeIsUnknown := request.Node != "" && fleet.Get(request.Node) == nil
	if nodeIsUnknown && len(found) == 0 {
		warnings = append(warnings, UnknownNode{Name: request.Node})
	}
	onSampleNode := func(allocation *history.Interval) bool { return fleet.Row(allocation.Node).Sample }
	if slices.ContainsFunc(found, onSampleNode) {
		warnings = append(warnings, SampleData{})
	}
	return warnings
}
