// Package holds keeps room for pods that do not run yet. Service takes and ends holds for callers. Tracker follows the
// pods that take up their places.
package holds

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store keeps holds. It is the only arbiter between two holds that want the same room.
type Store interface {
	TakeHold(ctx context.Context, plan *model.Plan, terms model.HoldRecord, seen func(scope string) int64) (*model.HoldRecord, error)
	Hold(ctx context.Context, id string) (*model.HoldRecord, error)
	HoldByKey(ctx context.Context, owner, key string) (*model.HoldRecord, error)
	Holds(ctx context.Context, filter *headroomv1.ListHoldsRequest, below int64, limit int) ([]*model.HoldRecord, error)
	RenewHold(ctx context.Context, id, caller string, ttl time.Duration) (*model.HoldRecord, error)
	ReleaseHold(ctx context.Context, id, caller string) (*model.HoldRecord, error)
}

// Replica brings the fleet up to date with the store.
type Replica interface {
	CatchUp(context.Context) error
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Expirer stores the grants of the pods that have taken up their places, and then ends the holds that are past their time.
type Expirer interface {
	ExpireDue(context.Context) error
}

// Service answers the requests for holds. It is safe for concurrent use.
type Service struct {
	cluster *cluster.Cluster
	store   Store
	replica Replica
	health  Health
	expirer Expirer
	quota   model.Quota

	// retryLock lets one request at a time retry a hold after a conflict. It is a channel so that a waiter can give up.
	retryLock chan struct{}
	races     atomic.Int64
}

// New returns a service that lets each caller hold up to a quota. It needs no clock, since the store times the holds.
func New(c *cluster.Cluster, store Store, replica Replica, health Health, expirer Expirer, quota model.Quota) *Service {
	return &Service{
		cluster:   c,
		store:     store,
		replica:   replica,
		health:    health,
		expirer:   expirer,
		quota:     quota,
		retryLock: make(chan struct{}, 1),
	}
}

// Holder is a caller who takes or ends holds.
type Holder struct {
	Name string
	// Admin may change the holds of other callers.
	Admin bool
	// Changed, if set, is told of a hold that the call has taken, renewed or released.
	Changed func(*headroomv1.Hold)
}

// only returns the name of the caller whose holds may be changed. It is empty if anyone's may.
func (h Holder) only() string {
	if h.Admin {
		return ""
	}
	return h.Name
}

// committed tells the caller of a stored change, and lets the caller's next request see it. If CatchUp fails, the next
// round of the replica reads the change.
func (s *Service) committed(ctx context.Context, by Holder, h *model.HoldRecord) *headroomv1.Hold {
	if by.Changed != nil {
		by.Changed(h.Hold)
	}
	_ = s.replica.CatchUp(ctx)
	return h.Hold
}

// GetHold returns the latest hold of an id.
func (s *Service) GetHold(ctx context.Context, id string) (_ *headroomv1.Hold, err error) {
	var h *model.HoldRecord
	err = s.health.CheckStore()
	if err == nil && validID(id) {
		h, err = s.store.Hold(ctx, id)
	}
	if h == nil {
		return nil, cmp.Or(service.Mark(service.ErrUnavailable, err), service.Mark(service.ErrNotFound, fmt.Errorf("there is no hold %.253q", id)))
	}
	return h.Hold, nil
}

// changeHold returns the hold as change leaves it. If change finds no active hold, changeHold returns the hold as it
// ended.
func (s *Service) changeHold(ctx context.Context, by Holder, id string, change func() (*model.HoldRecord, error)) (*headroomv1.Hold, error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	if validID(id) {
		// ExpireDue ends the hold if its time has run out, and stores the grants that must outlast a release.
		if err := s.expirer.ExpireDue(ctx); err != nil {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
		h, err := change()
		if err != nil {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
		if h != nil {
			return s.committed(ctx, by, h), nil
		}
	}
	ended, err := s.GetHold(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case ended.GetEndedAt() != nil:
		ended.Advice = nil
		return ended, nil
	case !by.Admin && ended.GetCreatedBy() != by.Name:
		return nil, service.Mark(service.ErrForbidden, fmt.Errorf("hold %s was taken by %s, and only that caller or an admin can change it", id, cmp.Or(ended.GetCreatedBy(), "the extender")))
	}
	return nil, service.Mark(service.ErrContended, fmt.Errorf("hold %s was taken anew just now", id))
}

// RenewHold starts an active hold's time again.
func (s *Service) RenewHold(ctx context.Context, by Holder, request *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error) {
	ttl, err := checkTTL(request.GetTtl())
	if err != nil {
		return nil, err
	}
	h, err := s.changeHold(ctx, by, request.GetId(), func() (*model.HoldRecord, error) {
		return s.store.RenewHold(ctx, request.GetId(), by.only(), ttl)
	})
	if err == nil && h.GetState() != headroomv1.HoldState_HOLD_STATE_ACTIVE {
		state := strings.ToLower(strings.TrimPrefix(h.GetState().String(), "HOLD_STATE_"))
		return nil, service.Mark(service.ErrRefused, fmt.Errorf("hold %s has been %s since %s; take a new one", h.GetId(), state, h.GetEndedAt().AsTime().Format(time.RFC3339)))
	}
	return h, err
}

// ReleaseHold ends a hold, unless it has ended. Pods that have taken it up keep their grants.
func (s *Service) ReleaseHold(ctx context.Context, by Holder, id string) (*headroomv1.Hold, error) {
	return s.changeHold(ctx, by, id, func() (*model.HoldRecord, error) { return s.store.ReleaseHold(ctx, id, by.only()) })
}

// ListHolds returns a page of holds.
func (s *Service) ListHolds(ctx context.Context, request *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error) {
	if err := cmp.Or(input.CheckText("owner", request.GetOwner()), input.CheckText("node", request.GetNode()), s.health.CheckStore()); err != nil {
		return nil, err
	}
	holds, next, err := input.StoredPage(request, func(h *model.HoldRecord) int64 { return h.Serial },
		func(below int64, limit int) ([]*model.HoldRecord, error) {
			return s.store.Holds(ctx, request, below, limit)
		})
	page := &headroomv1.ListHoldsResponse{NextPageToken: next}
	for _, h := range holds {
		page.Holds = append(page.Holds, h.Hold)
	}
	return page, err
}
