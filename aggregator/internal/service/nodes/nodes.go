// Package nodes lists the fleet's nodes, and removes the nodes that have left.
package nodes

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// ListNodes returns a page of nodes. Its token is the next name, so nodes that
// come and go between pages cause no others to be missed or repeated.
func (s *Service) ListNodes(request *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	size, err := input.PageSize(request)
	if err != nil {
		return nil, err
	}
	first, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil {
		return nil, input.ErrPageToken
	}
	selector, err := labels.Parse(request.GetLabelSelector())
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("labelSelector: %w", err))
	}
	now := s.cluster.Now()
	page := &headroomv1.ListNodesResponse{}
	for node := range now.From(string(first)) {
		if !selector.Matches(labels.Set(node.Labels)) {
			continue
		}
		if len(page.Nodes) == size {
			page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(node.Name))
			break
		}
		page.Nodes = append(page.Nodes, describe(node, now.StaleBefore))
	}
	return page, nil
}

// GetNode returns a node with its snapshot.
func (s *Service) GetNode(name string) (*headroomv1.Node, error) {
	now := s.cluster.Now()
	node := now.Get(name)
	if node == nil {
		return nil, cmp.Or(s.cluster.CheckSynced(), noSuchNode(name))
	}
	described := describe(node, now.StaleBefore)
	if node.Report == nil {
		return described, nil
	}
	var err error
	described.Snapshot, err = node.Report.Snapshot()
	return described, err
}

func noSuchNode(name string) error {
	return service.Mark(service.ErrNotFound, fmt.Errorf("the fleet has no node %.253q", name))
}

func describe(node *model.Node, staleBefore time.Time) *headroomv1.Node {
	facts := node.Facts
	described := &headroomv1.Node{
		Name:    node.Name,
		Labels:  maps.Clone(facts.Labels),
		Sample:  facts.Sample,
		Stale:   node.StaleAt(staleBefore),
		Summary: node.Summary(),
	}
	if !node.LastSeen.IsZero() {
		described.LastSeen = timestamppb.New(node.LastSeen)
	}
	return described
}
