package past

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListAllocations returns a page of the allocations that overlap a period.
func (s *Service) ListAllocations(ctx context.Context, request *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error) {
	now := s.now()
	since, badSince := input.Time("since", request.GetSince(), now, time.Time{})
	until, badUntil := input.Time("until", request.GetUntil(), now, now.Add(clockSlack))
	size, badSize := input.PageSize(request)
	after, badToken := afterToken(request.GetPageToken())
	err := cmp.Or(badSince, badUntil, badSize, badToken, input.CheckText("node", request.GetNode()), input.CheckText("namespace", request.GetNamespace()),
		input.CheckText("pod", request.GetPod()), input.CheckText("device", request.GetDevice()), s.health.CheckStore())
	switch {
	case err != nil:
		return nil, err
	case until.Before(since):
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("since: %s is after until, %s", input.Stamp(since), input.Stamp(until)))
	case request.Cpu != nil && (request.GetNode() == "" || request.GetCpu() < 0):
		return nil, service.Mark(service.ErrInvalid, errors.New("cpu: must be a CPU's number, and needs a node"))
	}
	found, err := s.store.Allocations(ctx, request, since, until, after, size+1)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	page := &headroomv1.ListAllocationsResponse{}
	if oldest := s.retention.Bounds().Oldest; request.GetSince() != "" && since.Before(oldest) || until.Before(oldest) {
		page.Warnings = []string{"what ended before " + input.Stamp(oldest) + " may have expired"}
	}
	// Without a warning, an empty list for a mistyped name would suggest that the node had no allocations.
	if node := request.GetNode(); node != "" && len(found) == 0 && s.cluster.Fleet.Snapshot().Get(node) == nil {
		page.Warnings = append(page.Warnings, fmt.Sprintf("the fleet has no node %.253q now; check the name", node))
	}
	if len(found) > size {
		last := found[size-1]
		found = found[:size]
		page.NextPageToken = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d/%d/%s", last.Start.UnixMicro(), last.Digest, last.Node))
	}
	for _, in := range found {
		allocation, err := in.Allocation()
		if err != nil {
			return nil, fmt.Errorf("an allocation on %s cannot be read: %w", in.Node, err)
		}
		page.Allocations = append(page.Allocations, allocation)
	}
	page.Warnings = append(page.Warnings, sampleWarning(s.cluster.Fleet.Snapshot(), page.GetAllocations())...)
	return page, nil
}

func afterToken(token string) (after history.Interval, _ error) {
	if token == "" {
		return after, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	fields := strings.Split(string(text), "/")
	if err != nil || len(fields) != 3 {
		return after, input.ErrPageToken
	}
	start, badStart := strconv.ParseInt(fields[0], 10, 54)
	after.Start = time.UnixMicro(start)
	after.Node = fields[2]
	after.Digest, err = strconv.ParseInt(fields[1], 10, 64)
	if cmp.Or(err, badStart, input.CheckText("", after.Node)) != nil {
		return after, input.ErrPageToken
	}
	return after, nil
}

func sampleWarning[T interface{ GetNode() string }](v cache.Snapshot, rows []T) []string {
	if slices.ContainsFunc(rows, func(row T) bool { return v.Row(row.GetNode()).Sample }) {
		return []string{"this has sample data, which describes no real machine"}
	}
	return nil
}
