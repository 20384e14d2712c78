package service

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise takes a request that has passed manifest.Check.
func (s *Service) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	return s.adviseOn(ctx, s.nowFor(request), request)
}

func (s *Service) adviseOn(ctx context.Context, now placement.Fleet, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	checked, err := check(request, now)
	if err != nil {
		return nil, err
	}
	return bounded(ctx, func(ctx context.Context) (*headroomv1.Advice, error) { return placement.Advise(ctx, checked) })
}

// CountFits takes a request that has passed manifest.Check.
func (s *Service) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	now := s.nowFor(request)
	checked, err := check(request, now)
	if err != nil {
		return nil, err
	}
	return bounded(ctx, func(ctx context.Context) (*headroomv1.Fits, error) { return placement.CountFits(ctx, checked) })
}

const maxWorkTime = 2 * time.Minute

// bounded keeps one question from taking a core for as long as its caller will wait.
func bounded[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, maxWorkTime)
	defer cancel()
	answer, err := work(limited)
	if limited.Err() != nil && ctx.Err() == nil && err != nil {
		err = fmt.Errorf("no answer within the limit of %v; ask about fewer pods or candidates: %w", maxWorkTime, err)
	}
	return answer, err
}

// nowFor returns the fleet with the room of the request's own holds free.
func (s *Service) nowFor(request *headroomv1.PlacementRequest) placement.Fleet {
	now := s.Now()
	now.Snapshot = unheld(now.Snapshot, holdsNamed(request)...)
	return now
}

func check(request *headroomv1.PlacementRequest, now placement.Fleet) (*placement.Request, error) {
	if now.Partial != nil {
		return nil, now.Partial
	}
	checked, err := placement.NewRequest(now, request)
	if err != nil {
		return nil, Mark(ErrInvalid, err)
	}
	if name := request.GetOptions().GetExplain(); name != "" && now.Get(name) == nil {
		return nil, Mark(ErrInvalid, fmt.Errorf("options.explain: the fleet has no node %.253q", name))
	}
	return checked, nil
}
