package ui

import (
	"context"
	"strconv"
	"strings"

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

func (s *site) rejectionPage(ctx context.Context, v *visit) (any, error) {
	id, _ := strconv.ParseInt(v.request.PathValue("name"), 10, 64) // A name that is not a number gives 0, which no incident has.
	in, err := s.diagnosis.GetIncident(ctx, &headroomv1.GetIncidentRequest{Id: id})
	if err != nil {
		return nil, err
	}
	view := struct {
		*headroomv1.Incident
		Machine *machine
	}{Incident: in}
	v.Title = in.GetNamespace() + "/" + in.GetPod()
	if in.GetNodeState().GetSnapshot() != nil {
		view.Machine = machineOf(in.GetNodeState().GetSnapshot(), nil)
	}
	return view, nil
}
