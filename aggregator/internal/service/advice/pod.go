package advice

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// ForWaitingPod advises on a pod that waits for a node. It keeps a pod that has a place in a hold to that place, as the
// extender does.
func (s *Service) ForWaitingPod(ctx context.Context, p *cluster.Pod) (*placement.Advice, error) {
	now := s.cluster.Now()
	now.Snapshot = holdplaces.FreeHolds(now.Snapshot, holdplaces.BindPrefix+p.ObjectUID)
	places, lost := holdplaces.SplitLost(now, holdplaces.Open(now.Snapshot, p.Pod), p.PendingSpec)
	if len(places) == 0 {
		now.Snapshot = holdplaces.FreeFirst(now.Snapshot, lost)
	}

	// The pod takes only one place, so one place is freed on each of the hold's nodes.
	query := placement.QueryFor(p.PendingSpec)
	var freed []model.Place
	for _, place := range places {
		node := place.Member().Node
		if !slices.Contains(query.Candidates, node) {
			query.Candidates = append(query.Candidates, node)
			freed = append(freed, place)
		}
	}
	now.Snapshot = now.WithoutPlaces(query.Candidates, func(p model.Place) bool { return slices.Contains(freed, p) })

	advice, err := adviseOn(ctx, now, query)
	switch {
	case err != nil:
		return nil, err
	case len(places) > 0:
		advice.Warnings = append(advice.Warnings, reason.HoldKeepsPlace{Hold: places[0].ID})
	case len(lost) > 0:
		advice.Warnings = append(advice.Warnings, reason.HoldLostPlace{Hold: lost[0].ID, Node: lost[0].Member().Node})
	case p.HoldRef != nil:
		advice.Warnings = append(advice.Warnings, reason.HoldHasNoPlace{Hold: p.HoldRef.Hold})
	}
	return advice, nil
}

// KubeletSpec returns what the kubelet decides on for a bound pod. It leaves out the claims, which the scheduler settles.
func KubeletSpec(p *cluster.Pod) *model.PodSpec {
	spec := p.PendingSpec.WithContainers(func(_ int, c model.ContainerSpec) model.ContainerSpec {
		c.Claims = nil
		return c
	})
	spec.Claims = nil
	spec.UnevaluatedRules = nil
	spec.NodeName = p.Node
	spec.Hold = ""
	// The scheduler has checked the hard rules already, and the kubelet does not.
	spec.UnevaluatedHardRules = nil
	spec.AntiAffinity = nil
	spec.Affinity = nil
	spec.Spread = nil
	spec.PreferredNodeAffinity = nil
	spec.Volumes = nil
	spec.Labels = nil
	return spec
}

// BeforeAdmission advises on a bound pod against its node as the node was without the pod, and returns that node too.
// It returns no advice for a pod that Headroom would refuse as bad input.
func BeforeAdmission(ctx context.Context, node *model.Node, staleBefore time.Time, p *cluster.Pod) (*model.Node, *placement.Advice) {
	alone := placement.Fleet{Snapshot: cache.SnapshotOfNode(node.Name, node.SourcesBefore(p.Pod)), StaleBefore: staleBefore}
	request, err := placement.NewRequest(alone, placement.QueryFor(KubeletSpec(p)))
	if err != nil {
		return alone.Get(p.Node), nil
	}
	advice, _ := placement.Advise(ctx, request) // Advise fails only as the server stops.
	return alone.Get(p.Node), advice
}
