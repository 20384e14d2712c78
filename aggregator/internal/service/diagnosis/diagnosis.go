// Package diagnosis says why a pod has not started, and what is wrong with the fleet.
package diagnosis

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store has the incidents of pods that did not start.
type Store interface {
	Incident(ctx context.Context, id int64) (*headroomv1.Incident, error)
	Failures(ctx context.Context, namespace, name string, limit int) ([]*headroomv1.Incident, error)
}

// Health says whether the store can be used, and what is wrong with it.
type Health interface {
	CheckStore() error
	Problems() []*headroomv1.Problem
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

// Diagnose lists the problems of the fleet and of the aggregator. It also answers before the cluster has been read,
// which is when it is most needed.
func (s *Service) Diagnose() *headroomv1.DiagnoseResponse {
	now := s.cluster.Now()
	now.Watching = now.Watching && now.Partial == nil
	return &headroomv1.DiagnoseResponse{
		Nodes:    int32(now.Len()),
		Problems: slices.Concat(s.cluster.Problems(), s.health.Problems(), holdplaces.Problems(now), placement.Diagnose(now)),
	}
}
