package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file places queued workloads. It goes on to the next flavor when a topology-aware one has no place.

// adviseQueued places a request, and says what its queues do. It also returns the request with the flavors that the workloads end up in.
func adviseQueued(ctx context.Context, r *Request) (*Advice, *Request, error) {
	for {
		advice, err := adviseStages(ctx, r)
		if err != nil || r.queues == nil {
			return advice, r, err
		}
		outcome := newQueueOutcome(advice)
		byTotals := outcome
		if r.queues.anyLacksPlace(outcome) && r.Alignment == (kubelet.Alignment{}) {
			byTotals, err = r.outcomeOnChangedNodes(ctx, outcome, (*model.Node).WithoutKubeletModel)
			if err != nil {
				return nil, nil, err
			}
		}
		// Kueue looks for a place by the nodes' totals, and does not know what their kubelets would do.
		query, hasChanged := r.queues.withMeasuredFlavorRoom(r.givenQuery, byTotals)
		if !hasChanged {
			advice.Queues = r.queues.describe(outcome, byTotals)
			err = r.doubtIfRoomMayBeMade(ctx, outcome)
			return advice, r, err
		}
		r, err = r.withQuery(query)
		if err != nil {
			return nil, nil, err
		}
	}
}

// queueOutcome is advice, with what it says of each queued spec.
type queueOutcome struct {
	*Advice
	// placed counts the placements by the Queue of their specs.
	placed       map[*model.QueueRequest]int
	refusedGangs map[string]bool
}

func newQueueOutcome(advice *Advice) queueOutcome {
	outcome := queueOutcome{Advice: advice, placed: map[*model.QueueRequest]int{}, refusedGangs: map[string]bool{}}
	for _, placement := range advice.Placements {
		outcome.placed[placement.Pod.Spec.Queue]++
	}
	for _, gang := range advice.Gangs {
		if gang.Refusal != nil {
			outcome.refusedGangs[gang.Name] = true
		}
	}
	return outcome
}

// unplaced returns how many of an admission's pods have no place.
func (o queueOutcome) unplaced(a *queueAdmission) int {
	count := 0
	for _, queued := range a.specs {
		count += o.unplacedOf(queued)
	}
	return min(count, o.Unplaced)
}

func (o queueOutcome) unplacedOf(queued *queuedSpec) int {
	spec := queued.spec
	missing := max(0, max(1, spec.Count)-o.placed[spec.Queue])
	if gang := queued.member.gang; gang != nil {
		if o.refusedGangs[cmp.Or(gang.Name, gang.Workers.Name)] {
			return missing
		}
		return 0
	}
	for _, update := range o.Updates {
		if spec.Update != nil && update.Workload == spec.Update.Workload && update.Namespace == spec.NamespaceOrDefault() {
			return update.Unplaced
		}
	}
	return missing
}

// placedWorkloads returns how many of an admission's workloads have a place for all of their pods.
func (o queueOutcome) placedWorkloads(a *queueAdmission) int {
	switch {
	case a.isPerPod:
		return o.placed[a.specs[0].spec.Queue]
	case o.unplaced(a) == 0:
		return 1
	}
	return 0
}

// anyLacksPlace reports whether any pod has quota and no place.
func (q *queuePlan) anyLacksPlace(outcome queueOutcome) bool {
	return slices.ContainsFunc(q.admissions, func(a *queueAdmission) bool { return a.Refusal == nil && outcome.unplaced(a) > 0 })
}

// outcomeOnChangedNodes places the request on a fleet whose nodes have each been changed. If no node changes, it returns the outcome given.
func (r *Request) outcomeOnChangedNodes(ctx context.Context, unchanged queueOutcome, change func(*model.Node) *model.Node) (queueOutcome, error) {
	nodes := map[string]*model.Node{}
	for row := range r.fleet.Rows() {
		if changed := change(row.Node); changed != row.Node {
			nodes[row.Name] = changed
		}
	}
	if len(nodes) == 0 {
		return unchanged, nil
	}
	trial := r.clone()
	trial.replaceNodes(nodes)
	trial.Explain = ""
	trial.Alternatives = 0
	trial.LargestMiss = false
	advice, err := adviseStages(ctx, trial)
	if err != nil {
		return queueOutcome{}, err
	}
	return newQueueOutcome(advice), nil
}

// withMeasuredFlavorRoom returns the plan's query with the room that an outcome has found in topology-aware flavors.
// It reports false if the plan has given no flavors more workloads than they have a place for.
func (q *queuePlan) withMeasuredFlavorRoom(query Query, outcome queueOutcome) (_ Query, hasChanged bool) {
	type objectInFlavors struct {
		object  queuedObject
		flavors string
	}
	placed := map[objectInFlavors]int{}
	isFull := map[objectInFlavors]bool{}
	for _, a := range q.admissions {
		if !a.IsTopologyAware() || a.AlreadyAdmitted || a.NoPlace {
			continue
		}
		key := objectInFlavors{object: a.queuedObject, flavors: flavorsKey(a.Flavors())}
		placed[key] += outcome.placedWorkloads(a)
		if outcome.unplaced(a) > 0 {
			isFull[key] = true
		}
	}
	query.flavorRoom = maps.Collect(maps.All(query.flavorRoom))
	for key := range isFull {
		room := maps.Collect(maps.All(query.flavorRoom[key.object]))
		if before, isLimited := room[key.flavors]; isLimited && before <= placed[key] {
			continue
		}
		room[key.flavors] = placed[key]
		query.flavorRoom[key.object] = room
		hasChanged = true
	}
	return query, hasChanged
}

// doubtIfRoomMayBeMade turns NO_FIT into MAY_FAIL if Kueue's preemption or an admission check may make room for all pods that have none.
func (r *Request) doubtIfRoomMayBeMade(ctx context.Context, outcome queueOutcome) error {
	var hopeful []*queueAdmission
	unplaced := 0
	for _, a := range r.queues.admissions {
		if a.MayGetRoom != nil && outcome.unplaced(a) > 0 {
			hopeful = append(hopeful, a)
			unplaced += outcome.unplaced(a)
		}
	}
	if outcome.Verdict != reason.NoFit || len(hopeful) == 0 || unplaced < outcome.Unplaced {
		return nil
	}
	onEmptyNodes, err := r.outcomeOnChangedNodes(ctx, outcome, (*model.Node).Emptied)
	if err != nil {
		return err
	}
	doubts := map[queuedObject]reason.Doubt{}
	for _, a := range hopeful {
		if _, needsPreemption := a.MayGetRoom.(queueing.MayPreempt); needsPreemption && onEmptyNodes.unplaced(a) > 0 {
			return nil
		}
		doubts[a.queuedObject] = a.MayGetRoom
	}
	outcome.setUncertain()
	for _, queue := range outcome.Queues {
		doubt := doubts[queuedObject{namespace: queue.Namespace, owner: queue.Workload}]
		if doubt != nil && queue.State != WouldStart {
			queue.State = Undecided
			queue.addDoubt(doubt)
		}
	}
	return nil
}
