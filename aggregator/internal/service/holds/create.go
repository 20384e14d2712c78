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
)

// maxRaces is how often a hold is advised anew before its caller is told.
const maxRaces = 16

// Result is the answer to a Request.
type Result struct {
	// Advice is nil if the request repeats an earlier request. The advice is then the Hold's EncodedAdvice.
	Advice *placement.Advice
	// Hold is nil if the verdict did not allow a hold.
	Hold *Record
}

// CreateHold keeps room for a workload, if the workload fits.
func (s *Service) CreateHold(ctx context.Context, by Holder, request Request) (Result, error) {
	id, terms, err := request.check(by)
	if err != nil {
		return Result{}, err
	}
	if err := s.health.CheckStore(); err != nil {
		return Result{}, err
	}
	result, err := s.tryHold(ctx, by, request, id, terms)
	if !errors.Is(err, model.ErrRaced) {
		return result, err
	}
	// Requests that lost a race retry one at a time, since they would all choose the same room again.
	select {
	case s.retryLock <- struct{}{}:
		defer func() { <-s.retryLock }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	for race := range maxRaces {
		result, err = s.tryHold(ctx, by, request, id, terms)
		if !errors.Is(err, model.ErrRaced) {
			return result, err
		}
		time.Sleep(mathrand.N(time.Duration(race+1) * time.Millisecond))
	}
	err = fmt.Errorf("other callers took the same room first, %d times over; try again", maxRaces)
	return Result{}, service.Mark(service.ErrContended, err)
}

// tryHold advises once and stores the hold. It fails with model.ErrRaced if another hold took the room in between.
func (s *Service) tryHold(ctx context.Context, by Holder, request Request, id string, terms Terms) (Result, error) {
	// Another aggregator may have freed room, or taken it.
	if err := s.replica.CatchUp(ctx); err != nil {
		return Result{}, service.Mark(service.ErrUnavailable, err)
	}
	now := s.cluster.Now()
	earlier, err := s.earlierHold(ctx, terms)
	if earlier != nil || err != nil {
		return Result{Hold: earlier}, err
	}
	if now.Hold(id) != nil {
		err = fmt.Errorf("hold %s is active already; release it, or give an idempotency key to repeat a request safely", id)
		return Result{}, service.Mark(service.ErrExists, err)
	}
	checked, err := advice.NewRequest(now, request.Query)
	if err != nil {
		return Result{}, err
	}
	var members []model.Member
	advised, err := work.Bounded(ctx, func(ctx context.Context) (advised *placement.Advice, err error) {
		advised, members, err = placement.Reserve(ctx, checked, request.AllowMayFail)
		return advised, err
	})
	if err != nil || members == nil {
		return Result{Advice: advised}, err
	}
	// Nothing checks for expired holds while there are none. Without a check now, the next check would take that idle
	// time for an outage and extend the new hold.
	if now.HoldCount() == 0 {
		if err := s.expirer.ExpireDue(ctx); err != nil {
			return Result{}, service.Mark(service.ErrUnavailable, err)
		}
	}
	plan := model.NewPlan(id, advised.Doubtful(), members)
	plan.MayConflictAcrossNodes = checked.MayConflictAcrossNodes()
	plan.SetEarlierPods(now, s.boundPodsNaming(id))
	taken, err := s.store.TakeHold(ctx, Proposal{Terms: terms, Plan: plan, Quota: s.quota, Advice: advised}, now.Generation)
	switch {
	case errors.Is(err, model.ErrRaced):
		s.races.Add(1)
		return Result{}, err
	case errors.Is(err, ErrOverQuota):
		return Result{}, service.Mark(service.ErrOverloaded, err)
	case err != nil:
		return Result{}, service.Mark(service.ErrUnavailable, err)
	}
	s.afterCommit(ctx, by, taken)
	return Result{Advice: advised, Hold: taken}, nil
}

// earlierHold returns the hold that a request with the same idempotency key took, or nil.
func (s *Service) earlierHold(ctx context.Context, terms Terms) (*Record, error) {
	if terms.IdempotencyKey == "" {
		return nil, nil
	}
	earlier, err := s.store.HoldByKey(ctx, terms.Owner, terms.IdempotencyKey)
	if earlier == nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if !bytes.Equal(earlier.Digest, terms.Digest) || earlier.CreatedBy != terms.CreatedBy {
		err = fmt.Errorf("idempotencyKey: %q was given with another request or by another caller, for hold %s",
			terms.IdempotencyKey, earlier.ID)
		return nil, service.Mark(service.ErrExists, err)
	}
	return earlier, nil
}

// boundPodsNaming returns the bound pods that name a hold.
func (s *Service) boundPodsNaming(id string) []*model.Pod {
	var bound []*model.Pod
	namesHold := func(p *cluster.Pod) bool { return p.HoldRef != nil && p.HoldRef.Hold == id }
	for _, p := range s.cluster.PodsWhere(namesHold) {
		if p.Node != "" {
			bound = append(bound, p.Pod)
		}
	}
	return bound
}

// Races returns how often a hold has lost a race and been advised anew.
func (s *Service) Races() int64 { return s.races.Load() }
