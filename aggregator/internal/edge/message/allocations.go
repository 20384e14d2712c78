package message

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// AllocationRequest checks and converts a request for a page of allocations. Relative times are counted from now.
func AllocationRequest(request *headroomv1.ListAllocationsRequest, now time.Time) (past.AllocationRequest, error) {
	since, badSince := input.Time("since", request.GetSince(), now, time.Time{})
	until, badUntil := input.Time("until", request.GetUntil(), now, now.Add(past.ClockSlack))
	size, badSize := input.PageSize(request)
	after, badToken := parseAllocationToken(request.GetPageToken())
	err := cmp.Or(
		badSince,
		badUntil,
		badSize,
		badToken,
		input.CheckText("node", request.GetNode()),
		input.CheckText("namespace", request.GetNamespace()),
		input.CheckText("pod", request.GetPod()),
		input.CheckText("device", request.GetDevice()),
	)
	if err != nil {
		return past.AllocationRequest{}, err
	}
	query := history.AllocationQuery{
		Since:     since,
		Until:     until,
		Node:      request.GetNode(),
		Namespace: request.GetNamespace(),
		Pod:       request.GetPod(),
		Device:    request.GetDevice(),
		CPU:       request.Cpu,
		After:     after,
		Limit:     size,
	}
	return past.AllocationRequest{AllocationQuery: query, HasSince: request.GetSince() != ""}, nil
}

// AllocationList shows a page of allocations.
func AllocationList(page past.AllocationPage) (*headroomv1.ListAllocationsResponse, error) {
	response := &headroomv1.ListAllocationsResponse{
		Coverage: headroomv1.HistoryCoverage(page.Completeness),
		Warnings: HistoryWarnings(page.Warnings),
	}
	for _, interval := range page.Allocations {
		allocation, err := edgehistory.Allocation(interval)
		if err != nil {
			return nil, fmt.Errorf("an allocation on %s cannot be read: %w", interval.Node, err)
		}
		response.Allocations = append(response.Allocations, allocation)
	}
	if page.Next != nil {
		response.NextPageToken = allocationToken(*page.Next)
	}
	return response, nil
}

func allocationToken(key history.AllocationKey) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d/%d/%s", key.Start.UnixMicro(), key.Digest, key.Node))
}

// parseAllocationToken is the inverse of allocationToken. An empty token gives the zero key.
func parseAllocationToken(token string) (history.AllocationKey, error) {
	if token == "" {
		return history.AllocationKey{}, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	fields := strings.Split(string(text), "/")
	if err != nil || len(fields) != 3 {
		return history.AllocationKey{}, input.ErrPageToken
	}
	// A count of microseconds with more than 54 bits could be a time that Postgres refuses.
	start, badStart := strconv.ParseInt(fields[0], 10, 54)
	digest, badDigest := strconv.ParseInt(fields[1], 10, 64)
	node := fields[2]
	if cmp.Or(badStart, badDigest, input.CheckText("", node)) != nil {
		return history.AllocationKey{}, input.ErrPageToken
	}
	return history.AllocationKey{Start: time.UnixMicro(start), Digest: digest, Node: node}, nil
}
