package placement

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// maxRolloutSteps bounds how often a rollout stops old pods while new ones still have room. A larger rollout goes in larger steps.
const maxRolloutSteps = 100

// rolloutResult is one run of a rollout.
type rolloutResult struct {
	*planner
	started int
	// stalled is nil if every new pod has started.
	stalled *nodeScan
}

// rollOut replaces a workload's old pods as a Deployment does.
//
// Which old pod the controller stops next depends on what Headroom does not know, such as how long each has been
// ready. So it tries the order that helps new pods most and the one that helps least, and doubts a rollout that needs the first.
func (p *planner) rollOut(ctx context.Context, pod *podInfo, running *runningWorkload) error {
	results, err := p.tryRollouts(ctx, pod, running)
	if err != nil {
		return err
	}
	byProgress := func(a, b rolloutResult) int { return a.started - b.started }
	best := slices.MaxFunc(results, byProgress)
	worst := slices.MinFunc(results, byProgress)

	firstAssignment := len(p.assignments)
	*p = *best.planner
	unplaced := max(0, pod.Count-len(running.current)) - best.started
	update := p.reportUpdate(pod, running, best.started, unplaced)
	if worst.stalled == nil {
		return nil
	}
	update.MayStallAt = worst.started + 1

	isJob := strings.HasPrefix(running.Workload, "Job/")
	switch {
	case best.stalled == nil:
		p.doubtSince(firstAssignment, reason.DependsOnStopOrder{})
		return nil
	case isJob && best.started >= len(running.waiting):
		p.advice.Unplaced += unplaced
		p.lowerVerdict(reason.MayFail)
		p.warn(reason.JobMayHaveFinishedPods{Workload: running.Workload})
		return nil
	}
	return p.recordUnplaced(ctx, best.stalled, unplaced, demand{pod: pod, count: best.started + 1})
}

// tryRollouts returns the outcome of each way in which the controller may go that is worth trying.
func (p *planner) tryRollouts(ctx context.Context, pod *podInfo, running *runningWorkload) ([]rolloutResult, error) {
	var results []rolloutResult
	for _, extra := range running.extraOldPods(pod.Count) {
		start := p.fork()
		scaled, err := start.scaleUpOldPods(ctx, running, extra)
		if err != nil {
			return nil, err
		}
		orders, err := start.stopOrders(ctx, pod, scaled)
		if err != nil {
			return nil, err
		}
		for _, order := range orders {
			result, err := start.fork().rollOutInOrder(ctx, pod, scaled, order)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
	}
	return results, nil
}

// oldPodsKept returns how many old pods must still run once some pods of the new template are available.
func (w *runningWorkload) oldPodsKept(replicas, available int) int {
	if w.Strategy == model.Recreate {
		return 0
	}
	return max(0, replicas-w.MaxUnavailable-available)
}

// rollOutInOrder stops the old pods in one order, each as soon as the strategy allows, and starts the new ones in between.
func (p *planner) rollOutInOrder(ctx context.Context, pod *podInfo, running *runningWorkload, old []index.PodOnNode) (rolloutResult, error) {
	result := rolloutResult{planner: p}
	for {
		available := len(running.current) + result.started
		stopped := max(0, len(old)-running.oldPodsKept(pod.Count, available))
		p.stopOldPods(old[:stopped])
		old = old[stopped:]
		if available >= pod.Count {
			return result, nil
		}
		step := pod.Count - available
		if len(old) > 0 {
			step = min(step, max(1, pod.Count/maxRolloutSteps))
		}
		placed, err := p.placeReplicas(ctx, pod, replicaRange{first: available, count: step})
		if err != nil {
			return result, err
		}
		result.started += placed.placed
		if placed.placed < step && (placed.placed == 0 || len(old) == 0) {
			result.stalled = placed.scan
			return result, nil
		}
	}
}

// stopOrders returns the old pods in each order that is worth trying.
func (p *planner) stopOrders(ctx context.Context, pod *podInfo, running *runningWorkload) ([][]index.PodOnNode, error) {
	if len(running.old) < 2 || running.oldPodsKept(pod.Count, len(running.current)) == 0 {
		return [][]index.PodOnNode{running.old}, nil
	}
	// gain is how many more new pods a node takes without one of its old pods. turn numbers the old pods of each node.
	gain := map[int]int{}
	turn := map[*model.Pod]int{}
	onNode := map[int]int{}
	prepared := p.prefilter(pod)
	for _, old := range running.old {
		turn[old.Pod] = onNode[old.Node]
		onNode[old.Node]++
		if turn[old.Pod] > 0 {
			continue
		}
		name := p.fleet.Names()[old.Node]
		with, withErr := countCopies(ctx, p.candidate(name, p.fleet.Get(name)), prepared, p.clusterResources, pod.Count)
		without, err := countCopies(ctx, p.candidateWithout(name, []*model.Pod{old.Pod}), prepared, p.clusterResources, pod.Count)
		if err := cmp.Or(withErr, err); err != nil {
			return nil, err
		}
		gain[old.Node] = without.possible - with.possible
	}
	mostHelpful := slices.SortedStableFunc(slices.Values(running.old), func(a, b index.PodOnNode) int {
		return cmp.Or(gain[b.Node]-gain[a.Node], onNode[b.Node]-onNode[a.Node], a.Node-b.Node)
	})
	// The controller takes pods from the nodes that have the most first, which leaves each node with some for longest.
	leastHelpful := slices.SortedStableFunc(slices.Values(running.old), func(a, b index.PodOnNode) int {
		leftOnA := onNode[a.Node] - turn[a.Pod]
		leftOnB := onNode[b.Node] - turn[b.Pod]
		return cmp.Or(leftOnB-leftOnA, gain[a.Node]-gain[b.Node], b.Node-a.Node)
	})
	return [][]index.PodOnNode{mostHelpful, leastHelpful}, nil
}
