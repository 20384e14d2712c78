package diagnosis

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

// knownPod is one pod to explain. The cluster has the pod, or the store has an incident of it, or both.
type knownPod struct {
	live   *cluster.Pod
	stored *incidents.Incident
}

func (p knownPod) state() cluster.PodState {
	switch {
	case p.live != nil:
		return p.live.State()
	case p.stored.Node == "":
		return cluster.PodUnscheduled
	}
	return cluster.PodRejected
}

// rank puts the pods that still wait first, then the rejected pods, then the deleted pods, and the admitted pods last.
func (p knownPod) rank() int {
	switch {
	case p.state() == cluster.PodAdmitted:
		return 3
	case p.live == nil:
		return 2
	case p.state() == cluster.PodRejected:
		return 1
	}
	return 0
}

// findPods returns the target's live pods and the stored incidents that it matches, in the order of rank.
func (s *Service) findPods(ctx context.Context, target Target, live []*cluster.Pod) ([]knownPod, error) {
	slices.SortFunc(live, func(a, b *cluster.Pod) int { return cmp.Compare(a.Name, b.Name) })
	var pods []knownPod
	for _, p := range live {
		pods = append(pods, knownPod{live: p})
	}
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	stored, err := s.store.Failures(ctx, target.Namespace, target.Name, maxFailures)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	for _, incident := range stored {
		i := slices.IndexFunc(live, func(p *cluster.Pod) bool { return p.ObjectUID == incident.UID })
		if i >= 0 {
			pods[i].stored = incident
		} else if target.matches(incident.Pod, incident.Workload) {
			pods = append(pods, knownPod{stored: incident})
		}
	}
	slices.SortStableFunc(pods, func(a, b knownPod) int { return a.rank() - b.rank() })
	return pods, nil
}
