package diagnosis

import (
	"context"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

// explainMissingPods explains a workload that has no pods, or whose next pod the API server would refuse.
// It returns nothing for any other workload, or if found is nil. known is the workload's pods.
func (s *Service) explainMissingPods(ctx context.Context, found *cluster.Workload, known []knownPod) ([]Explanation, error) {
	if found == nil {
		return nil, nil
	}
	if found.Invalid != nil {
		return nil, found.Invalid
	}
	// A Job, JobSet, RayJob or the like whose pods have ended may want no more.
	kind, _, _ := strings.Cut(found.Name, "/")
	hasEnded := func(pod knownPod) bool { return pod.live == nil || pod.live.HasEnded() }
	if strings.Contains(kind, "Job") && slices.ContainsFunc(known, hasEnded) {
		return nil, nil
	}
	// Even a workload that has all of its replicas can lack a pod, since a rollout creates more.
	advised, err := advice.New(s.cluster).Advise(ctx, found.Query)
	if err != nil || len(known) > 0 && !isRefusedOnCreation(advised) {
		return nil, err
	}
	incident := incidents.Incident{Namespace: found.Namespace, Workload: found.Name}
	return []Explanation{{Incident: incident, NotCreated: true, Advice: advised}}, nil
}

func isRefusedOnCreation(advised *placement.Advice) bool {
	if advised.Unplaced == 0 || len(advised.Rejections) == 0 {
		return false
	}
	kind := advised.Rejections[0].Cause.RefusalKind()
	return kind == reason.RefusedAdmission || kind == reason.RefusedQuota || kind == reason.RefusedObjectMissing
}
