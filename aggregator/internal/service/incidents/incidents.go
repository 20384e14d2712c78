// Package incidents keeps why pods did not start. Recorder compares each prediction with what the kubelet did and
// stores the incidents. Service reads them.
package incidents

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
)

// Store has the incidents that were recorded.
type Store interface {
	Incident(ctx context.Context, id int64) (*Incident, error)
	Incidents(ctx context.Context, filter Filter, below int64, limit int) ([]*Incident, error)
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Service reads incidents. It is safe for concurrent use.
type Service struct {
	store  Store
	health Health
}

// New returns a service that reads from a store.
func New(store Store, health Health) *Service { return &Service{store: store, health: health} }

// ListIncidents returns a page of incidents without their evidence, the newest first.
func (s *Service) ListIncidents(ctx context.Context, filter Filter, page input.PageRequest) (_ []*Incident, nextToken string, _ error) {
	err := cmp.Or(input.CheckText("namespace", filter.Namespace), input.CheckText("node", filter.Node), s.health.CheckStore())
	if err != nil {
		return nil, "", err
	}
	idOf := func(incident *Incident) int64 { return incident.ID }
	return input.StoredPage(page, idOf, func(below int64, limit int) ([]*Incident, error) {
		return s.store.Incidents(ctx, filter, below, limit)
	})
}

// GetIncident returns an incident with its evidence.
func (s *Service) GetIncident(ctx context.Context, id int64) (*Incident, error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	incident, err := s.store.Incident(ctx, id)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if incident == nil {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("there is no incident %d", id))
	}
	return incident, nil
}
