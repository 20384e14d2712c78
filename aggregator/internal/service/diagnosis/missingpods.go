package diagnosis

import (
	"context"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

// explainMissingPods explains a workload that has no pods, or whose next pod the API server would refuse.
// It returns nothing for any other target. known is the target's pods.
func (s *Service) explainMissingPods(ctx context.Context, target Target, known []knownPod) ([]Explanation, error) {
	somePodHasEnded := false
	for _, pod := range known {
		if pod.live != nil && pod.live.BareName == target.Name {
			return nil, nil
		}
		if pod.live == nil || pod.live.HasEnded() {
			somePodHasEnded = true
		}
	}
	found, err := s.cluster.FindWorkload(ctx, target.Namespace, target.Kind, target.Name)
	if found == nil || err != nil {
		return nil, err
	}
	// A Job whose pods have ended may want no more.
	if somePodHasEnded && strings.HasPrefix(found.Name, "Job/") {
		return nil, nil
	}
	// Even a workload that has all of its replicas can lack a pod, since a rollout creates more.
	advised, err := advice.New(s.cluster).Advise(ctx, found.Query)
	if err != nil || len(known) > 0 && !isRefusedOnCreation(advised) {
		return nil, err
	}
	incident := incidents.Incident{Namespace: target.Namespace, Workload: found.Name}
	return []Explanation{{Incident: incident, NotCreated: true, Advice: advised}}, nil
}

func isRefusedOnCreation(advised *placement.Advice) bool {
	if advised.Unplaced == 0 || len(advised.Rejections) == 0 {
		return false
	}
	kind := advised.Rejections[0].Cause.RefusalKind()
	return kind == reason.RefusedAdmission || kind == reason.RefusedQuota || kind == reason.RefusedObjectMissing
}
