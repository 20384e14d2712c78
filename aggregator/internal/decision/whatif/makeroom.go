package whatif

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const (
	defaultMoves = 10
	maxMoves     = 1000
	// maxPlans is how many sets of moves one search verifies.
	maxPlans = 50
)

// MovePlan is the pods to move so that a workload can be placed.
type MovePlan struct {
	// Advice is on the workload once the pods have moved. If no plan was found, it is on the fleet as it is.
	Advice *placement.Advice
	Moves  []Move
	// AlsoStopped names the pods that stop because a pod of their gang moves.
	AlsoStopped []string
	Warnings    []reason.Warning
}

// Move is one pod to evict, and a node that would admit its replacement. To is empty only in a DrainCheck.
type Move struct {
	Pod      *model.Pod
	From, To string
}

// moveSearch is one search for the pods to move so that a request can be placed.
type moveSearch struct {
	placement.Fleet
	*evictionChecker
	query placement.Query
	// pod is a single copy of the request's pod, or of its gang's worker. podRequests is what that copy requests.
	pod         *model.PodSpec
	podRequests []kubelet.Request
	// requestsForBounds is the result of requestsByTotals. useBounds is false only in the tests that compare with and without bounds.
	requestsForBounds []kubelet.Request
	useBounds         bool
	// considered lists the nodes that the search has looked at or passed over.
	considered []string
	// limit is the most pods that a plan may stop. It falls each time a plan is found.
	limit int
	// plans counts the sets of moves that have been verified.
	plans int
	// sawUnevaluated is set once a fit was uncertain only because a rule was not evaluated.
	// A second search then accepts such fits too, and has allowUnevaluated set.
	sawUnevaluated, allowUnevaluated bool
}

// MakeRoom plans which pods to move so that a workload can be placed. Of the plans that it finds, it returns the one whose
// highest priority is lowest, and then the one that stops the fewest pods. limit is the most pods to stop, or 0 for the default.
func MakeRoom(ctx context.Context, fleet placement.Fleet, query placement.Query, limit int, permissions ...Permission) (*MovePlan, error) {
	return makeRoom(ctx, fleet, query, limit, permissions, true)
}

func checkMoveLimit(limit int) error {
	if limit < 0 || limit > maxMoves {
		return badInputf("maxMoves: %d is not between 1 and the limit of %d", limit, maxMoves)
	}
	return nil
}

func makeRoom(
	ctx context.Context, fleet placement.Fleet, query placement.Query, limit int, permissions Permissions, useBounds bool,
) (*MovePlan, error) {
	if err := checkMoveLimit(limit); err != nil {
		return nil, err
	}
	if len(query.Pods)+len(query.Gangs) != 1 {
		return nil, badInputf("request: room is made for one pod, which may have a count, or one gang")
	}
	query.NoPreemption = true
	fleet = withObjectsOf(fleet, query)
	warnings := staleNodeWarnings(fleet)
	advice, err := advise(ctx, fleet, query)
	if err != nil {
		return nil, err
	}
	if advice.AllPlaced() {
		return &MovePlan{Advice: advice, Warnings: warnings}, nil
	}

	pod := *query.Specs()[0]
	pod.Count = 1
	pod.Update = nil
	pod.EveryNode = false
	rules, err := newMoveRules(fleet, &pod, cmp.Or(limit, defaultMoves), permissions)
	if err != nil {
		return nil, err
	}
	s := &moveSearch{
		Fleet:             fleet,
		evictionChecker:   newEvictionChecker(fleet, rules),
		query:             query,
		pod:               &pod,
		podRequests:       workload.NewPod("", &pod).Requests,
		requestsForBounds: requestsByTotals(fleet, &pod),
		useBounds:         useBounds,
	}
	best, err := s.search(ctx, advice)
	if err == nil && best == nil && s.sawUnevaluated {
		s.allowUnevaluated = true
		best, err = s.search(ctx, advice)
	}
	if err == nil && best != nil {
		best, err = s.lowerPriorities(ctx, advice, best)
	}
	if err != nil {
		return nil, err
	}
	if best == nil {
		// The warnings count the pods that must stay, also on the nodes that the search has passed over.
		for _, name := range s.considered {
			if _, err := s.movable(ctx, s.Get(name)); err != nil {
				return nil, err
			}
		}
		best = &MovePlan{Advice: advice, Warnings: append([]reason.Warning{reason.NoPlanFound{MaxMoves: s.limit}}, stayWarnings(s.blockedBy)...)}
	}
	if len(best.Moves) > 0 {
		best.Warnings = append(best.Warnings, budgetWarnings(fleet)...)
	}
	best.Warnings = append(best.Warnings, warnings...)
	return best, nil
}

// lowerPriorities searches again among the pods below the highest priority that a plan stops, until that finds no plan.
func (s *moveSearch) lowerPriorities(ctx context.Context, refused *placement.Advice, best *MovePlan) (*MovePlan, error) {
	lowest := int32(math.MaxInt32)
	for node := range s.From("") {
		lowest = min(lowest, node.LowestPriority)
	}
	for {
		var evicted []runningPod
		for _, move := range best.Moves {
			evicted = append(evicted, runningPod{Pod: move.Pod, node: s.Get(move.From)})
		}
		highest := highestPriority(s.rules.gangs.stoppedWith(evicted))
		if highest <= lowest {
			return best, nil
		}
		s.rules.maxPriority = highest - 1
		clear(s.blockedBy)
		plan, err := s.search(ctx, refused)
		if err != nil || plan == nil {
			return best, err
		}
		best = plan
	}
}

// search returns the plan that stops the fewest pods of those that it finds, or nil. refused is the advice on the fleet as it is.
func (s *moveSearch) search(ctx context.Context, refused *placement.Advice) (*MovePlan, error) {
	s.limit = s.rules.maxStopped
	s.plans = 0
	var best *MovePlan
	domains := s.domains()
	needed := s.copiesNeededIn(domains, refused)
	for _, d := range domains {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		nodes := s.closestNodes(d.nodes)
		s.considered = append(s.considered, nodes...)
		isHopeless := s.useBounds && needed > 0 && s.mostCopiesIn(d.nodes, s.limit) < needed
		// While there is no plan, a domain with budgets is searched even if it cannot fit the gang,
		// because the search records the pods that a budget blocks, for the warnings.
		if isHopeless && (best != nil || !s.hasBudgets(nodes)) {
			continue
		}
		plan, err := s.searchDomain(ctx, nodes)
		if err != nil {
			return nil, err
		}
		if plan != nil {
			best = plan
			s.limit = len(plan.Moves) + len(plan.AlsoStopped) - 1
		}
		if s.limit == 0 || s.plans >= maxPlans {
			break
		}
	}
	return best, nil
}

// closestNodes returns those of some nodes whose free totals come closest to fitting the pod, the closest first.
// If there are too many to try, it keeps those that may need the fewest moves.
func (s *moveSearch) closestNodes(names []string) []string {
	copies := map[string]float64{}
	for _, name := range names {
		copies[name] = s.copiesByTotals(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(copies[b], copies[a]) })
	most := max(200, 4*s.limit)
	if len(names) <= most {
		return names
	}
	moves := map[string]int{}
	for _, name := range names {
		moves[name] = s.fewestMovesOn(s.Get(name))
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(moves[a], moves[b]) })
	return names[:most]
}

// searchDomain returns the first plan for a set of nodes that passes verify, or nil.
func (s *moveSearch) searchDomain(ctx context.Context, names []string) (*MovePlan, error) {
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
