// Package diagnosis says why a pod has not started, and what is wrong with the fleet.
package diagnosis

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

// Store has the incidents of pods that did not start.
type Store interface {
	Incident(ctx context.Context, id int64) (*incidents.Incident, error)
	Failures(ctx context.Context, namespace, name string, limit int) ([]*incidents.Incident, error)
}

// Health says whether the store can be used, and what is wrong with it.
type Health interface {
	CheckStore() error
	StoreFault() error
	WriteFault() error
}

// NoPodsHint is the usual reason why nothing is known of a pod or a workload.
const NoPodsHint = "none has pods there, and no rejection of one is stored"

// Service is safe for concurrent use.
type Service struct {
	cluster       *cluster.Cluster
	store         Store
	health        Health
	unwatchedHint string
}

// New returns a service that answers at the time of the cluster's clock.
// unwatchedHint takes the place of NoPodsHint while no cluster is watched.
func New(c *cluster.Cluster, store Store, health Health, unwatchedHint string) *Service {
	return &Service{cluster: c, store: store, health: health, unwatchedHint: unwatchedHint}
}
