// Package topologies looks up and checks network topologies, and counts how many pods fit in their units.
package topologies

import (
	"context"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// topologiesNamed returns one topology or, for an empty name, all topologies.
func (s *Service) topologiesNamed(snapshot cache.Snapshot, name string) ([]*network.Topology, error) {
	if err := s.cluster.CheckSynced(); err != nil {
		return nil, err
	}
	all := snapshot.Topologies.List()
	if name == "" {
		return all, nil
	}
	var names []string
	for i, t := range all {
		names = append(names, t.Name)
		if t.Name == name {
			return all[i : i+1], nil
		}
	}
	err := fmt.Errorf("there is no topology %.253q; the fleet has %s", name, strings.Join(names, ", "))
	return nil, service.Mark(service.ErrNotFound, err)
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

// Trees returns the tree of every topology.
func (s *Service) Trees(ctx context.Context) ([]*network.Tree, error) {
	return s.treesNamed(ctx, s.cluster.Fleet.Snapshot(), "")
}

// Lint checks one topology or, for an empty name, all topologies.
func (s *Service) Lint(ctx context.Context, name string) (topologyinfo.LintResult, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	trees, err := s.treesNamed(ctx, snapshot, name)
	if err != nil {
		return topologyinfo.LintResult{}, err
	}
	return topologyinfo.Lint(trees, snapshot.Topologies.Members()), nil
}

// Locate finds some nodes in one topology or, for an empty name, in the first topology that has all of them.
func (s *Service) Locate(name string, choice topologyinfo.NodeChoice) (topologyinfo.LocatedNodes, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	topologies, err := s.topologiesNamed(snapshot, name)
	if err != nil {
		return topologyinfo.LocatedNodes{}, err
	}
	located, err := topologyinfo.Locate(snapshot, topologies, choice)
	return located, service.Mark(service.ErrInvalid, err)
}

// ReportedNode returns a node whose inner distances can be measured, which takes a report from an exporter or a capture.
func (s *Service) ReportedNode(name string) (*model.Node, error) {
	node := s.cluster.Now().Get(name)
	if node == nil {
		if err := s.cluster.CheckSynced(); err != nil {
			return nil, err
		}
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("the fleet has no node %.253q", name))
	}
	if node.Report == nil {
		err := fmt.Errorf("only the totals of node %q are known; run the exporter on it, or give a capture of it", name)
		return nil, service.Mark(service.ErrRefused, err)
	}
	return node, nil
}
