// Package incidents keeps why pods did not start. Recorder compares each prediction with what the kubelet did and
// stores the incidents. Service reads them.
package incidents

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Store has the incidents that were recorded.
type Store interface {
	Incident(ctx context.Context, id int64) (*headroomv1.Incident, error)
	Incidents(ctx context.Context, filter *headroomv1.ListIncidentsRequest, below int64, limit int) ([]*headroomv1.Incident, error)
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

// ListIncidents returns a page of incidents.
func (s *Service) ListIncidents(ctx context.Context, request *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error) {
	if err := cmp.Or(input.CheckText("namespace", request.GetNamespace()), input.CheckText("node", request.GetNode()), s.health.CheckStore()); err != nil {
		return nil, err
	}
	incidents, next, err := input.StoredPage(request, (*headroomv1.Incident).GetId,
		func(below int64, limit int) ([]*headroomv1.Incident, error) {
			return s.store.Incidents(ctx, request, below, limit)
		})
	return &headroomv1.ListIncidentsResponse{Incidents: incidents, NextPageToken: next}, err
}

// GetIncident returns an incident with its evidence.
func (s *Service) GetIncident(ctx context.Context, id int64) (*headroomv1.Incident, error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	incident, err := s.store.Incident(ctx, id)
	if incident == nil {
		return nil, cmp.Or(service.Mark(service.ErrUnavailable, err), service.Mark(service.ErrNotFound, fmt.Errorf("there is no incident %d", id)))
	}
	return incident, nil
}
