package ui

import (
	"context"
	"strconv"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (s *site) rejectionsPage(ctx context.Context, v *visit) (any, error) {
	return s.diagnosis.ListIncidents(ctx, &headroomv1.ListIncidentsRequest{
		Kind:      headroomv1.IncidentKind(headroomv1.IncidentKind_value["INCIDENT_KIND_"+strings.ToUpper(v.Get("kind"))]),
		Namespace: strings.TrimSpace(v.Get("namespace")),
		Node:      strings.TrimSpace(v.Get("node")),
		PageSize:  pageSize,
		PageToken: v.Get("page"),
	})
}

type rejectionView struct {
	*headroomv1.Incident
	// Requests has a table for the incident's pod, if its spec was recorded.
	Requests []figure.Table
	Machine  *machine
}

func (s *site) rejectionPage(ctx context.Context, v *visit) (any, error) {
	id, _ := strconv.ParseInt(v.request.PathValue("name"), 10, 64) // A name that is not a number gives 0, which no incident has.
	incident, err := s.diagnosis.GetIncident(ctx, &headroomv1.GetIncidentRequest{Id: id})
	if err != nil {
		return nil, err
	}
	v.Title = figure.PodName(incident.GetNamespace(), incident.GetPod())
	view := rejectionView{Incident: incident}
	for _, pod := range incident.GetRequest().GetPods() {
		view.Requests = append(view.Requests, figure.PodRequests(pod))
	}
	if snapshot := incident.GetNodeState().GetSnapshot(); snapshot != nil {
		view.Machine = machineOf(&headroomv1.Node{Snapshot: snapshot}, nil)
	}
	return view, nil
}

var incidentKindNames = map[headroomv1.IncidentKind]string{
	headroomv1.IncidentKind_INCIDENT_KIND_REJECTION:      "rejected",
	headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT:   "predicted wrongly",
	headroomv1.IncidentKind_INCIDENT_KIND_SHADOW_REFUSAL: "refused in shadow mode",
	headroomv1.IncidentKind_INCIDENT_KIND_UNSCHEDULED:    "never scheduled",
}

// incidentKindName returns the words that the page's filter has for a kind of incident.
func incidentKindName(kind headroomv1.IncidentKind) string { return incidentKindNames[kind] }
