package message

import (
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var explainedPodStates = map[cluster.PodState]headroomv1.PodState{
	cluster.PodUnscheduled: headroomv1.PodState_POD_STATE_UNSCHEDULED,
	cluster.PodBound:       headroomv1.PodState_POD_STATE_BOUND,
	cluster.PodAdmitted:    headroomv1.PodState_POD_STATE_ADMITTED,
	cluster.PodRejected:    headroomv1.PodState_POD_STATE_REJECTED,
}

// ParseExplainRequest returns the pod or workload that a request names.
func ParseExplainRequest(request *headroomv1.ExplainRequest) diagnosis.Target {
	return diagnosis.Target{Namespace: request.GetNamespace(), Kind: request.GetKind(), Name: request.GetName()}
}

// ExplainResponse converts the explanations of some pods, and words a summary of each.
func ExplainResponse(explanations []diagnosis.Explanation, omitted int) (*headroomv1.ExplainResponse, error) {
	response := &headroomv1.ExplainResponse{Omitted: int32(omitted)}
	for _, explanation := range explanations {
		pod, err := podExplanation(explanation)
		if err != nil {
			return nil, err
		}
		response.Pods = append(response.Pods, pod)
	}
	return response, nil
}

func podExplanation(explanation diagnosis.Explanation) (*headroomv1.PodExplanation, error) {
	incident, err := IncidentWithEvidence(&explanation.Incident)
	if err != nil {
		return nil, err
	}
	pod := &headroomv1.PodExplanation{
		Namespace: incident.GetNamespace(),
		Pod:       incident.GetPod(),
		Workload:  incident.GetWorkload(),
		State:     explainedPodStates[explanation.State],
		Deleted:   explanation.Deleted,
		Node:      incident.GetNode(),
		Reason:    incident.GetReason(),
		Message:   incident.GetMessage(),
		Advice:    incident.GetAdvice(),
		Incident:  incident.GetId(),
		Time:      incident.GetTime(),
	}
	if explanation.NotCreated {
		pod.State = headroomv1.PodState_POD_STATE_NOT_CREATED
	}
	if explanation.InvalidSpec != nil {
		pod.Summary = "No advice can be given on it: " + explanation.InvalidSpec.Error() + "."
		return pod, nil //nolint:nilerr // The fault of the pod's spec is part of the answer.
	}
	if explanation.Advice != nil {
		pod.Advice = Advice(explanation.Advice)
	}
	bindingSeen := incident.GetPredicted() != headroomv1.Verdict_VERDICT_UNSPECIFIED
	pod.Summary = summarizePod(pod, bindingSeen)
	return pod, nil
}
