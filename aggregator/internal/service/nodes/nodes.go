// Package nodes lists the fleet's nodes, and removes the nodes that have left.
package nodes

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// Query asks for one page of nodes.
type Query struct {
	Selector labels.Selector
	// From is the name at which the page begins. It is empty for the first page.
	From  string
	Limit int
}

// Page is some nodes, in order of name.
type Page struct {
	Nodes []*model.Node
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Next is the name at which the next page begins. It is empty on the last page.
	Next string
}

// List returns a page of nodes. Pages begin at a name, so nodes that come and go
// between pages cause no other nodes to be missed or repeated.
func (s *Service) List(query Query) Page {
	now := s.cluster.Now()
	page := Page{StaleBefore: now.StaleBefore}
	for node := range now.From(query.From) {
		if !query.Selector.Matches(labels.Set(node.Labels)) {
			continue
		}
		if len(page.Nodes) == query.Limit {
			page.Next = node.Name
			break
		}
		page.Nodes = append(page.Nodes, node)
	}
	return page
}

// Get returns a node, and whether the node's report is stale.
func (s *Service) Get(name string) (node *model.Node, stale bool, _ error) {
	now := s.cluster.Now()
	node = now.Get(name)
	if node == nil {
		return nil, false, cmp.Or(s.cluster.CheckSynced(), noSuchNode(name))
	}
	return node, node.StaleAt(now.StaleBefore), nil
}

// WatchLost says which of the cluster's objects are no longer followed. It is nil while all are.
func (s *Service) WatchLost() error { return s.cluster.Lost() }

func noSuchNode(name string) error {
	return service.Mark(service.ErrNotFound, fmt.Errorf("the fleet has no node %.253q", name))
}
