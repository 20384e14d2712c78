// Package topologies draws, checks and measures network topologies.
package topologies

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// topologiesNamed returns one topology or, for an empty name, all topologies.
func (s *Service) topologiesNamed(snapshot cache.Snapshot, name string) ([]*network.Topology, error) {
	all := snapshot.Topologies.List()
	if err := s.cluster.CheckSynced(); err != nil || name == "" {
		return all, err
	}
	var names []string
	for i, t := range all {
		names = append(names, t.Name)
		if t.Name == name {
			return all[i : i+1], nil
		}
	}
	return nil, service.Mark(service.ErrNotFound, fmt.Errorf("there is no topology %.253q; the fleet has %s", name, strings.Join(names, ", ")))
}

func (s *Service) treesNamed(ctx context.Context, snapshot cache.Snapshot, name string) (trees []*network.Tree, _ error) {
	topologies, err := s.topologiesNamed(snapshot, name)
	if err != nil {
		return nil, err
	}
	for _, t := range topologies {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		trees = append(trees, snapshot.Topologies.Tree(t))
	}
	return trees, nil
}

// ListTopologies returns every topology without its tree.
func (s *Service) ListTopologies(ctx context.Context) (*headroomv1.ListTopologiesResponse, error) {
	trees, err := s.treesNamed(ctx, s.cluster.Fleet.Snapshot(), "")
	list := &headroomv1.ListTopologiesResponse{}
	for _, t := range trees {
		list.Topologies = append(list.Topologies, topologyinfo.Summary(t))
	}
	return list, err
}

// DrawTopology returns a part of a topology, or of the first for an empty
// name. The request's workload is nil, or has passed manifest.Check.
func (s *Service) DrawTopology(ctx context.Context, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	now := s.cluster.Now()
	topologies, err := s.topologiesNamed(now.Snapshot, request.GetName())
	if err != nil {
		return nil, err
	}
	part, err := topologyinfo.NewPart(now.Topologies.Tree(topologies[0]), request.GetUnit(), request.GetDepth())
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	var fits *headroomv1.Fits
	if request.GetWorkload() != nil {
		checked, err := placement.NewRequest(now, podsWithin(part, request.GetWorkload()))
		if err != nil {
			return nil, service.Mark(service.ErrInvalid, err)
		}
		fits, err = work.Bounded(ctx, func(ctx context.Context) (*headroomv1.Fits, error) { return placement.CountFits(ctx, checked) })
		if err != nil {
			return nil, err
		}
	}
	return part.Draw(topologyinfo.NewRooms(now.Snapshot, now.StaleBefore, fits)), nil
}

// podsWithin returns the request with each gang's workers as plain pods. Unless the request has candidates, only the
// part's nodes are candidates, so that devices which nodes share go to those nodes.
func podsWithin(part topologyinfo.Part, request *headroomv1.PlacementRequest) *headroomv1.PlacementRequest {
	plain := &headroomv1.PlacementRequest{ResourceClaims: request.GetResourceClaims(), Options: &headroomv1.PlacementOptions{}}
	plain.SkippedWorkloads = request.GetSkippedWorkloads()
	for _, gang := range request.GetGangs() {
		plain.Pods = append(plain.Pods, gang.GetWorkers())
	}
	plain.Pods = slices.Concat(plain.GetPods(), request.GetPods())
	proto.Merge(plain.GetOptions(), request.GetOptions())
	if len(plain.GetOptions().GetCandidates()) == 0 {
		plain.Options.Candidates = part.Nodes()
	}
	return plain
}

// LintTopologies checks one topology or, for an empty name, all topologies.
func (s *Service) LintTopologies(ctx context.Context, name string) (*headroomv1.LintTopologiesResponse, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	trees, err := s.treesNamed(ctx, snapshot, name)
	if err != nil {
		return nil, err
	}
	return topologyinfo.Lint(trees, snapshot.Topologies.Members()), nil
}

// GetDistances returns the distance between each two of some nodes.
func (s *Service) GetDistances(request *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	topologies, err := s.topologiesNamed(snapshot, request.GetTopology())
	if err != nil {
		return nil, err
	}
	distances, err := topologyinfo.Distances(snapshot, topologies, request)
	return distances, service.Mark(service.ErrInvalid, err)
}

// GetDistancesWithin returns the distances inside one node.
func (s *Service) GetDistancesWithin(request *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error) {
	node, err := nodes.New(s.cluster).GetNode(request.GetName())
	if err != nil {
		return nil, err
	}
	if node.GetSnapshot() == nil {
		return nil, service.Mark(service.ErrRefused, fmt.Errorf("only the totals of node %q are known; run the exporter on it, or give a capture of it", node.GetName()))
	}
	within, err := topologyinfo.Within(node.GetSnapshot(), request.GetDevices())
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	within.Sample = node.GetSample()
	return within, nil
}
