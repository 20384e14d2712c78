package service

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/advisor"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise takes a request that has passed manifest.Check.
func (s *Service) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	now, checked, err := s.prepare(request)
	if err != nil {
		return nil, err
	}
	return bounded(ctx, func(ctx context.Context) (*headroomv1.Advice, error) { return advisor.Advise(ctx, now, checked) })
}

// CountFits takes a request that has passed manifest.Check.
func (s *Service) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	now, checked, err := s.prepare(request)
	if err != nil {
		return nil, err
	}
	return bounded(ctx, func(ctx context.Context) (*headroomv1.Fits, error) { return advisor.CountFits(ctx, now, checked) })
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

func (s *Service) prepare(request *headroomv1.PlacementRequest) (advisor.Fleet, *advisor.Request, error) {
	if err := s.checkSynced(); err != nil {
		return advisor.Fleet{}, nil, err
	}
	now := s.Now()
	checked, err := advisor.NewRequest(request, now.View)
	if err != nil {
		return now, nil, Mark(ErrInvalid, err)
	}
	if name := request.GetOptions().GetExplain(); name != "" && now.Get(name) == nil {
		return now, nil, Mark(ErrInvalid, fmt.Errorf("options.explain: the fleet has no node %.253q", name))
	}
	return now, checked, nil
}
