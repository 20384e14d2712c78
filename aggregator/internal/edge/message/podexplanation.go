package message

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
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

// ParseExplainRequest returns the pod or workload that a request names. definitions may describe its kind.
func ParseExplainRequest(request *headroomv1.ExplainRequest, definitions []*model.Definition) diagnosis.Target {
	kind := manifest.ParseKind(request.GetKind(), definitions)
	return diagnosis.Target{Namespace: request.GetNamespace(), Kind: kind.Kind, Group: kind.Group, Name: request.GetName()}
}

// ExplainResponse converts the explanations of a workload and its pods, and words a summary of each.
func ExplainResponse(explanations *diagnosis.Explanations, now time.Time) (*headroomv1.ExplainResponse, error) {
	response := &headroomv1.ExplainResponse{Omitted: int32(explanations.Omitted)}
	if explanations.LookupErr != nil {
		response.Warnings = []string{"the workload could not be read: " + explanations.LookupErr.Error()}
	}
	for _, work := range explanations.Workloads {
		response.Workloads = append(response.Workloads, pendingWorkload(work, now))
	}
	for _, explanation := range explanations.Pods {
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
	if work := explanation.GatedFor; work != nil {
		pod.Summary = "Kueue gates it. " + wording.Pending(work)
		return pod, nil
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
