package advice

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ForWaitingPod advises on a pod that waits for a node. It keeps a pod that has a place in a hold to that place, as the
// extender does.
func (s *Service) ForWaitingPod(ctx context.Context, p *cluster.Pod) (*headroomv1.Advice, error) {
	now := s.cluster.Now()
	request := &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{p.Spec}, Options: &headroomv1.PlacementOptions{}}
	now.Snapshot = holdplaces.FreeHolds(now.Snapshot, holdplaces.BindPrefix+p.ObjectUID)
	places, lost := holdplaces.SplitLost(now, holdplaces.Open(now.Snapshot, p.Pod), p.Spec)
	if len(places) == 0 {
		now.Snapshot = holdplaces.FreeFirst(now.Snapshot, lost)
	}
	var freed []model.Place
	for _, place := range places {
		if node := place.Member().Node; !slices.Contains(request.GetOptions().GetCandidates(), node) {
			request.Options.Candidates = append(request.Options.Candidates, node)
			freed = append(freed, place)
		}
	}
	now.Snapshot = now.WithoutPlaces(request.GetOptions().GetCandidates(), func(p model.Place) bool { return slices.Contains(freed, p) })
	advice, err := adviseOn(ctx, now, request)
	switch {
	case err != nil:
	case len(places) > 0:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("hold %s keeps its place, so no other node was considered", places[0].ID))
	case len(lost) > 0:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("hold %s has lost its place on %s, so it is scheduled as any other pod", lost[0].ID, lost[0].Member().Node))
	case p.HoldRef != nil:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("no active hold %.253q has a place for it, so it is scheduled as any other pod", p.HoldRef.Hold))
	}
	return advice, err
}

// KubeletRequest returns what the kubelet decides on for a bound pod. It leaves out the claims, which the scheduler
// settles.
func KubeletRequest(p *cluster.Pod) *headroomv1.PlacementRequest {
	spec := proto.CloneOf(p.Spec)
	demand := p.ResourceSpec.Spec()
	spec.InitContainers = demand.GetInitContainers()
	spec.Containers = demand.GetContainers()
	spec.Claims = nil
	spec.UnevaluatedRules = nil
	spec.NodeName = p.Node
	spec.Hold = ""
	// The scheduler has checked the hard rules already, and the kubelet does not.
	spec.UnevaluatedHardRules = nil
	spec.AntiAffinity = nil
	spec.Labels = nil
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{spec}}
}

// BeforeAdmission advises on a bound pod against its node as the node was without the pod, and returns that node too.
// It returns no advice for a pod that Headroom would refuse as bad input.
func BeforeAdmission(ctx context.Context, node *model.Node, staleBefore time.Time, p *cluster.Pod) (*model.Node, *headroomv1.Advice) {
	alone := placement.Fleet{Snapshot: cache.SnapshotOfNode(node.Name, node.SourcesBefore(p.Pod)), StaleBefore: staleBefore}
	checked, err := placement.NewRequest(alone, KubeletRequest(p))
	if err != nil {
		return alone.Get(p.Node), nil
	}
	advice, _ := placement.Advise(ctx, checked) // Advise fails only as the server stops.
	return alone.Get(p.Node), advice
}
