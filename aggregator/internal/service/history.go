package service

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

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxChanges = 10_000

// ListAllocations returns a page of those that touch a period.
func (s *Service) ListAllocations(ctx context.Context, request *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error) {
	now := time.Now()
	since, badSince := timeOf("since", request.GetSince(), now, time.Time{})
	until, badUntil := timeOf("until", request.GetUntil(), now, now.Add(clockSlack))
	size, badSize := pageSize(request)
	after, badToken := afterToken(request.GetPageToken())
	err := cmp.Or(badSince, badUntil, badSize, badToken, checkText("node", request.GetNode()), checkText("namespace", request.GetNamespace()),
		checkText("pod", request.GetPod()), checkText("device", request.GetDevice()), s.checkStore())
	switch {
	case err != nil:
		return nil, err
	case until.Before(since):
		return nil, Mark(ErrInvalid, fmt.Errorf("since: %s is after until, %s", stamp(since), stamp(until)))
	case request.Cpu != nil && (request.GetNode() == "" || request.GetCpu() < 0):
		return nil, Mark(ErrInvalid, errors.New("cpu: must be a CPU's number, and needs a node"))
	case s.store == nil:
		return nil, errNoHistory
	}
	found, err := s.store.Allocations(ctx, request, since, until, after, size+1)
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	page := &headroomv1.ListAllocationsResponse{}
	if oldest := s.bounds().Oldest; request.GetSince() != "" && since.Before(oldest) || until.Before(oldest) {
		page.Warnings = []string{"what ended before " + stamp(oldest) + " may have expired"}
	}
	// Nothing found under a mistyped name would read as nobody having had it.
	if node := request.GetNode(); node != "" && len(found) == 0 && s.Fleet.Snapshot().Get(node) == nil {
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
	page.Warnings = append(page.Warnings, sampleWarning(s.Fleet.Snapshot(), page.GetAllocations())...)
	return page, nil
}

func afterToken(token string) (after history.Interval, _ error) {
	if token == "" {
		return after, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	fields := strings.Split(string(text), "/")
	if err != nil || len(fields) != 3 {
		return after, errPageToken
	}
	start, badStart := strconv.ParseInt(fields[0], 10, 54)
	after.Start = time.UnixMicro(start)
	after.Node = fields[2]
	after.Digest, err = strconv.ParseInt(fields[1], 10, 64)
	if cmp.Or(err, badStart, checkText("", after.Node)) != nil {
		return after, errPageToken
	}
	return after, nil
}

// ListChanges compares the fleets of two times.
func (s *Service) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	if request.GetSince() == "" {
		return nil, Mark(ErrInvalid, errors.New(`since: missing; give a time such as "2h ago"`))
	}
	since, badSince := s.detailTime(ctx, "since", request.GetSince())
	until, badUntil := s.detailTime(ctx, "until", request.GetUntil())
	if err := cmp.Or(badSince, badUntil, checkText("node", request.GetNode())); err != nil {
		return nil, err
	}
	if until.Before(since) {
		return nil, Mark(ErrInvalid, fmt.Errorf("since: %s is after until, %s", stamp(since), stamp(until)))
	}
	first, err := s.replay(ctx, request.GetNode(), history.Replay{Start: since, End: since})
	if err != nil {
		return nil, err
	}
	last, err := s.replay(ctx, request.GetNode(), history.Replay{Start: until, End: until})
	if err != nil {
		return nil, err
	}
	was := first.Now()
	is := last.Now()
	names := slices.Concat(first.Fleet.Names(), last.Fleet.Names())
	slices.Sort(names)
	if request.GetNode() != "" && len(names) == 0 {
		return nil, Mark(ErrNotFound, fmt.Errorf("the fleet had no node %.253q at either time", request.GetNode()))
	}
	var changes, ofPods []*headroomv1.Change
	for _, name := range slices.Compact(names) {
		if was.Get(name) == nil && is.Get(name) == nil {
			continue
		}
		for _, change := range history.Changes(was.Get(name), was.StaleBefore, is.Get(name), is.StaleBefore) {
			if change.GetKind() == headroomv1.ChangeKind_CHANGE_KIND_POD {
				ofPods = append(ofPods, change)
			} else {
				changes = append(changes, change)
			}
		}
	}
	changes = append(changes, ofPods...)
	kept := changes[:min(len(changes), maxChanges)]
	slices.SortStableFunc(kept, func(a, b *headroomv1.Change) int { return cmp.Compare(a.GetNode(), b.GetNode()) })
	return &headroomv1.ListChangesResponse{
		Since:    timestamppb.New(since),
		Until:    timestamppb.New(until),
		Changes:  kept,
		Omitted:  int32(len(changes) - len(kept)),
		Warnings: sampleWarning(is.Snapshot, kept),
	}, nil
}

func sampleWarning[T interface{ GetNode() string }](v cache.Snapshot, rows []T) []string {
	if slices.ContainsFunc(rows, func(row T) bool { return v.Row(row.GetNode()).Sample }) {
		return []string{"this has sample data, which describes no real machine"}
	}
	return nil
}
