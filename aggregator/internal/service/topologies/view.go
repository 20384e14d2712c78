package topologies

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Query asks for a part of a topology. Every field may be empty.
type Query struct {
	// Topology defaults to the fleet's first topology.
	Topology string
	// Unit is the path of the part's top unit. Depth is the name, label or number of the part's lowest level.
	Unit, Depth string
	// Workload has the pods to count on the part's nodes.
	Workload *placement.Query
	// ListMembers asks for the nodes of each of the part's lowest units.
	ListMembers bool
}

// View is a part of a topology, with the fleet that it was taken from.
type View struct {
	Part     topologyinfo.Part
	Snapshot cache.Snapshot
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Fits was counted on Snapshot, without reasons. It is empty if the query has no workload.
	Fits placement.Fits
	// ListMembers is as in the query.
	ListMembers bool
}

// View returns a part of a topology, and counts how many copies of the query's pods fit on each of its nodes.
func (s *Service) View(ctx context.Context, query Query) (View, error) {
	now := s.cluster.Now()
	topologies, err := s.topologiesNamed(now.Snapshot, query.Topology)
	if err != nil {
		return View{}, err
	}
	part, err := topologyinfo.NewPart(now.Topologies.Tree(topologies[0]), query.Unit, query.Depth)
	if err != nil {
		return View{}, service.Mark(service.ErrInvalid, err)
	}
	view := View{Part: part, Snapshot: now.Snapshot, StaleBefore: now.StaleBefore, ListMembers: query.ListMembers}
	if query.Workload == nil {
		return view, nil
	}
	checked, err := placement.NewRequest(now, podsWithin(part, *query.Workload))
	if err != nil {
		return View{}, service.Mark(service.ErrInvalid, err)
	}
	fits, err := work.Bounded(ctx, func(ctx context.Context) (*placement.Fits, error) {
		return placement.CountFitsWithoutReasons(ctx, checked)
	})
	if err != nil {
		return View{}, err
	}
	view.Fits = *fits
	return view, nil
}

// podsWithin returns the query with each gang's workers as plain pods. Unless the query has candidates, only the
// part's nodes are candidates, so that devices which nodes share go to those nodes.
func podsWithin(part topologyinfo.Part, query placement.Query) placement.Query {
	var workers []*model.PodSpec
	for _, gang := range query.Gangs {
		workers = append(workers, gang.Workers)
	}
	query.Gangs = nil
	query.Pods = slices.Concat(workers, query.Pods)
	if len(query.Candidates) == 0 {
		query.Candidates = part.Nodes()
	}
	return query
}
