// Package scheduling judges pods for kube-scheduler, and holds a pod's room while the pod is being bound.
package scheduling

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
)

// Store decides between two holds that want the same room.
type Store interface {
	TakeHold(ctx context.Context, proposal holds.Proposal, seen func(scope string) int64) (*holds.Record, error)
}

// Releaser ends holds.
type Releaser interface {
	ReleaseHold(ctx context.Context, by holds.Holder, id string) (*holds.Record, error)
}

// Replica brings the fleet up to date with the store.
type Replica interface {
	CatchUp(context.Context) error
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Service is safe for concurrent use.
type Service struct {
	cluster  *cluster.Cluster
	store    Store
	releaser Releaser
	replica  Replica
	health   Health

	// nodeLocks let one pod at a time be bound to a node. A node uses the lock that its name hashes to.
	nodeLocks [256]sync.Mutex
	seed      maphash.Seed
	races     atomic.Int64
}

// New returns a service that judges pods at the time of the cluster's clock.
func New(c *cluster.Cluster, store Store, releaser Releaser, replica Replica, health Health) *Service {
	return &Service{
		cluster:  c,
		store:    store,
		releaser: releaser,
		replica:  replica,
		health:   health,
		seed:     maphash.MakeSeed(),
	}
}

// Races returns how often a binding's hold has lost a race and been judged anew.
func (s *Service) Races() int64 { return s.races.Load() }
