package holds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxRaces is how often a hold is advised anew before its caller is told.
const maxRaces = 16

// CreateHold keeps room for a workload, if the workload fits. The workload must have passed manifest.Check.
func (s *Service) CreateHold(ctx context.Context, by Holder, request *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	terms, err := termsOf(request)
	if err != nil {
		return nil, err
	}
	terms.CreatedBy = by.Name
	terms.Quota = s.quota
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	response, err := s.tryHold(ctx, by, request, terms)
	if !errors.Is(err, model.ErrRaced) {
		return response, err
	}
	// Requests that lost a race retry one at a time, since they would all choose the same room again.
	select {
	case s.retryLock <- struct{}{}:
		defer func() { <-s.retryLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for race := range maxRaces {
		response, err = s.tryHold(ctx, by, request, terms)
		if !errors.Is(err, model.ErrRaced) {
			return response, err
		}
		time.Sleep(mathrand.N(time.Duration(race+1) * time.Millisecond))
	}
	return nil, service.Mark(service.ErrContended, fmt.Errorf("other callers took the same room first, %d times over; try again", maxRaces))
}

// tryHold advises once and stores the hold. It fails with model.ErrRaced if another hold took the room in between.
func (s *Service) tryHold(ctx context.Context, by Holder, request *headroomv1.CreateHoldRequest, terms model.HoldRecord) (*headroomv1.CreateHoldResponse, error) {
	// Another aggregator may have freed room, or taken it.
	if err := s.replica.CatchUp(ctx); err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	now := s.cluster.Now()
	if response, err := s.earlierHold(ctx, terms); response != nil || err != nil {
		return response, err
	}
	if now.Hold(terms.GetId()) != nil {
		return nil, service.Mark(service.ErrExists, fmt.Errorf("hold %s is active already; release it, or give an idempotency key to repeat a request safely", terms.GetId()))
	}
	checked, err := advice.Check(request.GetRequest(), now)
	if err != nil {
		return nil, err
	}
	var members []model.Member
	advised, err := work.Bounded(ctx, func(ctx context.Context) (advised *headroomv1.Advice, err error) {
		advised, members, err = placement.Reserve(ctx, checked, request.GetAllowMayFail())
		return advised, err
	})
	if err != nil || members == nil {
		return &headroomv1.CreateHoldResponse{Advice: advised}, err
	}
	// Nothing checks for expired holds while there are none. Without a check now, the next check would take that idle
	// time for an outage and extend the new hold.
	if now.HoldCount() == 0 {
		if err := s.expirer.ExpireDue(ctx); err != nil {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
	}
	terms.Advice = advised
	plan := model.NewPlan(terms.GetId(), placement.Doubtful(advised), members)
	plan.NoteEarlier(now, s.boundPodsNaming(plan.ID))
	taken, err := s.store.TakeHold(ctx, plan, terms, now.Generation)
	switch {
	case errors.Is(err, model.ErrRaced):
		s.races.Add(1)
		return nil, err
	case errors.Is(err, model.ErrOverQuota):
		return nil, service.Mark(service.ErrOverloaded, err)
	case err != nil:
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	return &headroomv1.CreateHoldResponse{Advice: advised, Hold: s.committed(ctx, by, taken)}, nil
}

// earlierHold returns the answer that a request with the same idempotency key got, or nil.
func (s *Service) earlierHold(ctx context.Context, terms model.HoldRecord) (*headroomv1.CreateHoldResponse, error) {
	if terms.GetIdempotencyKey() == "" {
		return nil, nil
	}
	earlier, err := s.store.HoldByKey(ctx, terms.GetOwner(), terms.GetIdempotencyKey())
	switch {
	case earlier == nil:
		return nil, service.Mark(service.ErrUnavailable, err)
	case !bytes.Equal(earlier.Digest, terms.Digest) || earlier.GetCreatedBy() != terms.GetCreatedBy():
		return nil, service.Mark(service.ErrExists, fmt.Errorf("idempotencyKey: %q was given with another request or by another caller, for hold %s", terms.GetIdempotencyKey(), earlier.GetId()))
	}
	response := &headroomv1.CreateHoldResponse{Advice: earlier.GetAdvice(), Hold: earlier.Hold}
	earlier.Advice = nil
	return response, nil
}

// boundPodsNaming returns the bound pods that name a hold.
func (s *Service) boundPodsNaming(id string) []*model.Pod {
	var bound []*model.Pod
	namesHold := func(p *cluster.Pod) bool { return p.Node != "" && p.HoldRef != nil && p.HoldRef.Hold == id }
	for _, p := range s.cluster.PodsWhere(namesHold) {
		bound = append(bound, p.Pod)
	}
	return bound
}

// Races returns how often a hold has lost a race and been advised anew.
func (s *Service) Races() int64 { return s.races.Load() }
