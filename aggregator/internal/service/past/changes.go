package past

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxChanges = 10_000

// ListChanges compares the fleets of two times.
func (s *Service) ListChanges(ctx context.Context, request *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error) {
	if request.GetSince() == "" {
		return nil, service.Mark(service.ErrInvalid, errors.New(`since: missing; give a time such as "2h ago"`))
	}
	since, badSince := s.detailTime(ctx, "since", request.GetSince())
	until, badUntil := s.detailTime(ctx, "until", request.GetUntil())
	if err := cmp.Or(badSince, badUntil, input.CheckText("node", request.GetNode())); err != nil {
		return nil, err
	}
	if until.Before(since) {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("since: %s is after until, %s", input.Stamp(since), input.Stamp(until)))
	}
	first, err := s.Replay(ctx, request.GetNode(), history.Replay{Start: since, End: since})
	if err != nil {
		return nil, err
	}
	last, err := s.Replay(ctx, request.GetNode(), history.Replay{Start: until, End: until})
	if err != nil {
		return nil, err
	}
	was := first.Now()
	is := last.Now()
	names := slices.Concat(first.Fleet.Names(), last.Fleet.Names())
	slices.Sort(names)
	if request.GetNode() != "" && len(names) == 0 {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("the fleet had no node %.253q at either time", request.GetNode()))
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
