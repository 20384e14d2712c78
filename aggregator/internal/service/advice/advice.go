// Package advice says where pods would start, and how many would.
package advice

import (
	"context"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// Snapshot returns the fleet that the service answers from, for reading the manifests that it is asked about.
func (s *Service) Snapshot() cache.Snapshot { return s.cluster.Fleet.Snapshot() }

// Advise says where a workload's pods would start, or which gate refuses them.
func (s *Service) Advise(ctx context.Context, query placement.Query) (*placement.Advice, error) {
	request, err := NewRequest(FleetFor(s.cluster, query.Workload), query)
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) (*placement.Advice, error) {
		advice, err := placement.Advise(ctx, request)
		if err != nil {
			return nil, err
		}
		advice.RefusedBy, err = placement.RefusingGate(ctx, request, advice)
		return advice, err
	})
}

func adviseOn(ctx context.Context, now placement.Fleet, query placement.Query) (*placement.Advice, error) {
	request, err := NewRequest(now, query)
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) (*placement.Advice, error) { return placement.Advise(ctx, request) })
}

// CountFits says how many of a workload's pods would start.
func (s *Service) CountFits(ctx context.Context, query placement.Query) (*placement.Fits, error) {
	request, err := NewRequest(FleetFor(s.cluster, query.Workload), query)
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) (*placement.Fits, error) { return placement.CountFits(ctx, request) })
}

// FleetFor returns the fleet in which the room of the workload's own holds is free.
func FleetFor(c *cluster.Cluster, w workload.Workload) placement.Fleet {
	now := c.Now()
	now.Snapshot = holdplaces.FreeHolds(now.Snapshot, holdplaces.HoldsNamed(w)...)
	return now
}

// NewRequest checks a query against a fleet. It refuses a fleet that lacks part of the cluster.
func NewRequest(now placement.Fleet, query placement.Query) (*placement.Request, error) {
	if now.Partial != nil {
		return nil, now.Partial
	}
	query.LargestMiss = true
	request, err := placement.NewRequest(now, query)
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	if query.Explain != "" && now.Get(query.Explain) == nil {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("options.explain: the fleet has no node %.253q", query.Explain))
	}
	return request, nil
}
