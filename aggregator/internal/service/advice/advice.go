// Package advice says where pods would start, and how many would.
package advice

import (
	"context"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// Advise says where a request's pods would start. The request must have passed manifest.Check.
func (s *Service) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	return adviseOn(ctx, FleetFor(s.cluster, request), request)
}

func adviseOn(ctx context.Context, now placement.Fleet, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	checked, err := Check(request, now)
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) (*headroomv1.Advice, error) { return placement.Advise(ctx, checked) })
}

// CountFits says how many of a request's pods would start. The request must have passed manifest.Check.
func (s *Service) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	now := FleetFor(s.cluster, request)
	checked, err := Check(request, now)
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) (*headroomv1.Fits, error) { return placement.CountFits(ctx, checked) })
}

// FleetFor returns the fleet in which the room of the request's own holds is free.
func FleetFor(c *cluster.Cluster, request *headroomv1.PlacementRequest) placement.Fleet {
	now := c.Now()
	now.Snapshot = holdplaces.FreeHolds(now.Snapshot, holdplaces.HoldsNamed(request)...)
	return now
}

// Check resolves a request against a fleet. It refuses a fleet that lacks part of the cluster.
func Check(request *headroomv1.PlacementRequest, now placement.Fleet) (*placement.Request, error) {
	if now.Partial != nil {
		return nil, now.Partial
	}
	checked, err := placement.NewRequest(now, request)
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	if name := request.GetOptions().GetExplain(); name != "" && now.Get(name) == nil {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("options.explain: the fleet has no node %.253q", name))
	}
	return checked, nil
}
