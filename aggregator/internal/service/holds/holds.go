// Package holds keeps room for pods that do not run yet. Service takes and ends holds for callers. Tracker follows the
// pods that take up their places.
package holds

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
)

// Store keeps holds. It is the only arbiter between two holds that want the same room.
type Store interface {
	TakeHold(ctx context.Context, proposal Proposal, seen func(scope string) int64) (*Record, error)
	Hold(ctx context.Context, id string) (*Record, error)
	HoldByKey(ctx context.Context, owner, key string) (*Record, error)
	Holds(ctx context.Context, filter Filter, below int64, limit int) ([]*Record, error)
	RenewHold(ctx context.Context, id, caller string, ttl time.Duration) (*Record, error)
	ReleaseHold(ctx context.Context, id, caller string) (*Record, error)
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
	quota   Quota

	// retryLock lets one request at a time retry a hold after a conflict. It is a channel so that a waiter can give up.
	retryLock chan struct{}
	races     atomic.Int64
}

// New returns a service that lets each caller hold up to a quota. It needs no clock, since the store times the holds.
func New(c *cluster.Cluster, store Store, replica Replica, health Health, expirer Expirer, quota Quota) *Service {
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

// GetHold returns the latest hold of an id.
func (s *Service) GetHold(ctx context.Context, id string) (*Record, error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	if !validID(id) {
		return nil, notFound(id)
	}
	hold, err := s.store.Hold(ctx, id)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if hold == nil {
		return nil, notFound(id)
	}
	return hold, nil
}

func notFound(id string) error {
	return service.Mark(service.ErrNotFound, fmt.Errorf("there is no hold %.253q", id))
}

// ListHolds returns a page of holds, the newest first.
func (s *Service) ListHolds(ctx context.Context, filter Filter, page input.PageRequest) (_ []*Record, nextToken string, _ error) {
	err := cmp.Or(input.CheckText("owner", filter.Owner), input.CheckText("node", filter.Node), s.health.CheckStore())
	if err != nil {
		return nil, "", err
	}
	serialOf := func(hold *Record) int64 { return hold.Serial }
	return input.StoredPage(page, serialOf, func(below int64, limit int) ([]*Record, error) {
		return s.store.Holds(ctx, filter, below, limit)
	})
}
