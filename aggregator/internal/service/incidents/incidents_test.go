package incidents

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// storedIncidents has the newest incident first.
type storedIncidents []*Incident

func (s storedIncidents) Incident(_ context.Context, id int64) (*Incident, error) {
	for _, incident := range s {
		if incident.ID == id {
			return incident, nil
		}
	}
	return nil, nil
}

func (s storedIncidents) Incidents(_ context.Context, filter Filter, below int64, limit int) (found []*Incident, _ error) {
	for _, incident := range s {
		if incident.ID < below && incident.Node == filter.Node {
			found = append(found, incident)
		}
	}
	return found[:min(limit, len(found))], nil
}

func TestIncidentsAreListedAndFound(t *testing.T) {
	stored := storedIncidents{{ID: 3, Node: "b"}, {ID: 2, Node: "a"}, {ID: 1, Node: "a"}}
	s := New(stored, servicetest.Healthy{})
	page, next, err := s.ListIncidents(t.Context(), Filter{Node: "a"}, &headroomv1.ListIncidentsRequest{PageSize: 1})
	if diff := cmp.Diff([]*Incident{stored[1]}, page); diff != "" || next != "2" || err != nil {
		t.Errorf("got the token %q and %v: %s", next, err, diff)
	}
	_, _, err = s.ListIncidents(t.Context(), Filter{Node: "a\x00"}, &headroomv1.ListIncidentsRequest{})
	if !errors.Is(err, service.ErrInvalid) {
		t.Errorf("a node with a NUL: got %v", err)
	}
	found, err := s.GetIncident(t.Context(), 3)
	if found != stored[0] || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
	_, err = s.GetIncident(t.Context(), 4)
	if !errors.Is(err, service.ErrNotFound) || err.Error() != "there is no incident 4" {
		t.Errorf("got %v", err)
	}
}
