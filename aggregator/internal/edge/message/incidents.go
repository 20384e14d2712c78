package message

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// incidentKindPrefix begins the name of each IncidentKind. The rest of the name, in lower case, is the incidents.Kind.
const incidentKindPrefix = "INCIDENT_KIND_"

func parseIncidentKind(kind headroomv1.IncidentKind) incidents.Kind {
	if kind == headroomv1.IncidentKind_INCIDENT_KIND_UNSPECIFIED {
		return ""
	}
	return incidents.Kind(strings.ToLower(strings.TrimPrefix(kind.String(), incidentKindPrefix)))
}

// ParseIncidentFilter returns the filter of a request for a list of incidents.
func ParseIncidentFilter(request *headroomv1.ListIncidentsRequest) incidents.Filter {
	return incidents.Filter{Kind: parseIncidentKind(request.GetKind()), Namespace: request.GetNamespace(), Node: request.GetNode()}
}

// ParseIncident is the inverse of Incident.
func ParseIncident(summary *headroomv1.Incident) incidents.Incident {
	incident := incidents.Incident{
		ID:        summary.GetId(),
		Kind:      parseIncidentKind(summary.GetKind()),
		Namespace: summary.GetNamespace(),
		Pod:       summary.GetPod(),
		UID:       summary.GetUid(),
		Workload:  summary.GetWorkload(),
		Node:      summary.GetNode(),
		Reason:    summary.GetReason(),
		Message:   summary.GetMessage(),
		Predicted: reason.Verdict(summary.GetPredicted()),
		Basis:     placement.Basis(summary.GetBasis()),
	}
	if summary.GetTime() != nil {
		incident.Time = summary.GetTime().AsTime()
	}
	return incident
}

// Incident converts an incident, and leaves out its evidence.
func Incident(incident *incidents.Incident) *headroomv1.Incident {
	kindName := incidentKindPrefix + strings.ToUpper(string(incident.Kind))
	summary := &headroomv1.Incident{
		Id:        incident.ID,
		Kind:      headroomv1.IncidentKind(headroomv1.IncidentKind_value[kindName]),
		Namespace: incident.Namespace,
		Pod:       incident.Pod,
		Uid:       incident.UID,
		Workload:  incident.Workload,
		Node:      incident.Node,
		Reason:    incident.Reason,
		Message:   incident.Message,
		Predicted: headroomv1.Verdict(incident.Predicted),
		Basis:     headroomv1.Basis(incident.Basis),
	}
	if !incident.Time.IsZero() {
		summary.Time = timestamppb.New(incident.Time)
	}
	return summary
}

// IncidentEvidence returns the fields of an incident that reproduce it, and none of the others.
func IncidentEvidence(incident *incidents.Unsaved) *headroomv1.Incident {
	evidence := &headroomv1.Incident{
		Request: &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{podspec.Message(incident.Spec)}},
		Advice:  Advice(incident.Advice),
	}
	if incident.NodeBefore != nil {
		evidence.NodeState = nodereport.State(incident.NodeBefore)
	}
	if incident.Kind == incidents.ShadowRefusal {
		evidence.Advice = &headroomv1.Advice{Rejections: shadowRejections(incident.RefusedNodes)}
	}
	return evidence
}

func shadowRejections(groups []incidents.RefusedNodes) []*headroomv1.Rejection {
	var list []*headroomv1.Rejection
	for _, group := range groups {
		list = append(list, &headroomv1.Rejection{Message: group.Message, NodeCount: int32(group.Count), Nodes: group.Names})
	}
	return list
}

// IncidentWithEvidence converts an incident together with its stored request, advice and node state.
func IncidentWithEvidence(incident *incidents.Incident) (*headroomv1.Incident, error) {
	whole := Incident(incident)
	err := proto.UnmarshalOptions{Merge: true}.Unmarshal(incident.EncodedEvidence, whole)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, fmt.Errorf("read incidents: %w", err))
	}
	return whole, nil
}

// ListIncidentsResponse converts one page of incidents.
func ListIncidentsResponse(page []*incidents.Incident, nextPageToken string) *headroomv1.ListIncidentsResponse {
	response := &headroomv1.ListIncidentsResponse{NextPageToken: nextPageToken}
	for _, incident := range page {
		response.Incidents = append(response.Incidents, Incident(incident))
	}
	return response
}
