package capacity

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultMoves = 10
	maxMoves     = 1000
	// maxPlans is how many sets of moves one search verifies.
	maxPlans = 50
)

// moveSearch is one search for the pods to move so that a request can be placed.
type moveSearch struct {
	placement.Fleet
	*evictionChecker
	request *headroomv1.PlacementRequest
	// pod is a single copy of the request's pod, or of its gang's worker. podRequests is what that copy requests.
	pod         *headroomv1.PodSpec
	podRequests []kubelet.Request
	// limit is the most moves that a plan may have. It falls each time a plan is found.
	limit int
	// plans counts the sets of moves that have been verified.
	plans int
	// sawUnevaluated is set once a fit was uncertain only because a rule was not evaluated.
	// A second search then accepts such fits too, and has allowUnevaluated set.
	sawUnevaluated, allowUnevaluated bool
}

// MakeRoom plans which pods to move so that a request can be placed. The request must have passed manifest.Check.
// budgetsOf returns the disruption budgets that cover a pod.
func MakeRoom(
	ctx context.Context, fleet placement.Fleet, input *headroomv1.MakeRoomRequest, budgetsOf func(pod string) []*Budget,
) (*headroomv1.MovePlan, error) {
	request := input.GetRequest()
	fleet, warnings := withoutSilent(fleet)
	s := &moveSearch{
		Fleet:           fleet,
		evictionChecker: newEvictionChecker(fleet, budgetsOf),
		request:         request,
		limit:           cmp.Or(int(input.GetMaxMoves()), defaultMoves),
	}
	switch {
	case s.limit < 0 || s.limit > maxMoves:
		return nil, badInputf("maxMoves: %d is not between 1 and the limit of %d", s.limit, maxMoves)
	case len(request.GetPods())+len(request.GetGangs()) != 1:
		return nil, badInputf("request: room is made for one pod, which may have a count, or one gang")
	case len(request.GetGangs()) == 1:
		s.pod = proto.CloneOf(request.GetGangs()[0].GetWorkers())
	default:
		s.pod = proto.CloneOf(request.GetPods()[0])
	}
	s.podRequests = workload.NewPod("", s.pod).Requests
	s.pod.Count = 1
	s.pod.EveryNode = false
	advice, err := advise(ctx, fleet, request)
	if err != nil || allPlaced(advice) {
		return &headroomv1.MovePlan{Advice: advice, Warnings: warnings}, err
	}
	best, err := s.search(ctx)
	if err == nil && best == nil && s.sawUnevaluated {
		s.allowUnevaluated = true
		s.plans = 0
		best, err = s.search(ctx)
	}
	if err != nil {
		return nil, err
	}
	if best == nil {
		notFound := fmt.Sprintf("no way was found with at most %d moves", s.limit)
		best = &headroomv1.MovePlan{Advice: advice, Warnings: append([]string{notFound}, s.warnings()...)}
	}
	best.Warnings = append(best.Warnings, warnings...)
	return best, nil
}

// search returns the shortest plan that it finds, or nil.
func (s *moveSearch) search(ctx context.Context) (*headroomv1.MovePlan, error) {
	var best *headroomv1.MovePlan
	for _, nodes := range s.domains() {
		plan, err := s.searchDomain(ctx, nodes)
		if err != nil {
			return nil, err
		}
		if plan != nil {
			best = plan
			s.limit = len(plan.GetMoves()) - 1
		}
		if s.limit == 0 || s.plans >= maxPlans {
			break
		}
	}
	return best, nil
}

// searchDomain returns the first plan for a set of nodes that passes verify, or nil.
func (s *moveSearch) searchDomain(ctx context.Context, names []string) (*headroomv1.MovePlan, error) {
	// Only the nodes whose free totals come closest to fitting the pod are tried, the closest first.
	copies := map[string]float64{}
	for _, name := range names {
		copies[name] = s.copiesByTotals(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(copies[b], copies[a]) })
	names = names[:min(len(names), max(200, 4*s.limit))]
	for s.plans < maxPlans {
		chosen, err := s.choose(ctx, names)
		if err != nil || chosen == nil {
			return nil, err
		}
		s.plans++
		plan, err := s.verify(ctx, chosen)
		if plan != nil || err != nil {
			return plan, err
		}
	}
	return nil, nil
}

// choose returns the pods to move, by node, or nil if that takes too many moves. It repeatedly picks the node
// on which the fewest moves let one more copy fit, until the whole request can be placed.
func (s *moveSearch) choose(ctx context.Context, names []string) (map[string][]*model.Pod, error) {
	chosen := map[string][]*model.Pod{}
	// options has, for each node, the pods to move so that one more copy fits there.
	options := map[string][]*model.Pod{}
	moves := 0
	changed := names
	for {
		var best string
		for _, name := range names {
			if slices.Contains(changed, name) || !s.budgetsAllow(chosen, options[name]) {
				pods, err := s.podsToFreeOneCopy(ctx, s.Get(name), chosen)
				if err != nil {
					return nil, err
				}
				options[name] = pods
			}
			if options[name] == nil {
				continue
			}
			if best == "" || len(options[name]) < len(options[best]) {
				best = name
			}
		}
		moves += len(options[best])
		if best == "" || moves > s.limit {
			return nil, nil
		}
		chosen[best] = append(chosen[best], options[best]...)
		changed = []string{best}
		advice, err := advise(ctx, s.withoutPods(chosen), s.request)
		if err != nil || allPlaced(advice) {
			return chosen, err
		}
	}
}

// withoutPods returns the fleet as it would be once the chosen pods had left their nodes.
func (s *moveSearch) withoutPods(chosen map[string][]*model.Pod) placement.Fleet {
	f := s.Fleet
	nodes := map[string]*model.Node{}
	for name, pods := range chosen {
		nodes[name] = s.Get(name).WithoutPods()(pods)
	}
	f.Snapshot = f.WithNodes(nodes)
	return f
}

// copiesThatFit returns how many copies of the pod are sure to fit on a node.
func (s *moveSearch) copiesThatFit(ctx context.Context, node *model.Node) (int32, error) {
	fleet := s.Fleet
	fleet.Snapshot = fleet.WithNodes(map[string]*model.Node{node.Name: node})
	request, err := placement.NewRequest(fleet, &headroomv1.PlacementRequest{
		Pods:           []*headroomv1.PodSpec{s.pod},
		ResourceClaims: s.request.GetResourceClaims(),
		Options:        &headroomv1.PlacementOptions{Candidates: []string{node.Name}, Alignment: s.request.GetOptions().GetAlignment()},
	})
	if err != nil {
		return 0, badInputError{err}
	}
	fits, err := placement.CountFits(ctx, request)
	if err != nil {
		return 0, err
	}
	podFits := fits.GetPods()[0]
	if podFits.GetPossible() == podFits.GetCount() {
		return podFits.GetCount(), nil
	}
	for _, doubt := range podFits.GetNodes()[0].GetDoubts() {
		if !workload.IsUnevaluated(doubt.GetCause()) {
			return podFits.GetCount(), nil
		}
	}
	s.sawUnevaluated = true
	if s.allowUnevaluated {
		return podFits.GetPossible(), nil
	}
	return podFits.GetCount(), nil
}

// podsToFreeOneCopy returns a small set of pods, besides the chosen ones, without which a node is sure to take
// one more copy of the pod. It returns nil if there is no such set.
func (s *moveSearch) podsToFreeOneCopy(ctx context.Context, node *model.Node, chosen map[string][]*model.Pod) ([]*model.Pod, error) {
	nodeWithout := node.WithoutPods()
	gone := chosen[node.Name]
	copiesNow, failure := s.copiesThatFit(ctx, nodeWithout(gone))
	isEnough := func(pods []*model.Pod) bool {
		copies, err := s.copiesThatFit(ctx, nodeWithout(slices.Concat(gone, pods)))
		failure = cmp.Or(failure, err)
		return copies > copiesNow
	}
	pods, err := s.movable(ctx, node)
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(p *model.Pod) bool {
		return slices.Contains(gone, p) || !s.budgetsAllow(chosen, []*model.Pod{p})
	})
	if len(pods) == 0 || !isEnough(pods) {
		return nil, failure
	}
	// The best answer is a single pod. The smallest pods come first.
	for _, pod := range pods {
		single := []*model.Pod{pod}
		if isEnough(single) {
			return single, failure
		}
	}
	// Otherwise each pod that need not move is dropped from the set, the smallest first.
	for i := 0; i < len(pods); {
		fewer := slices.Delete(slices.Clone(pods), i, i+1)
		if isEnough(fewer) {
			pods = fewer
		} else {
			i++
		}
	}
	if !s.budgetsAllow(chosen, pods) {
		s.blockedBy[pods[len(pods)-1]] = overBudget
		return s.podsToFreeOneCopy(ctx, node, chosen)
	}
	return pods, failure
}
