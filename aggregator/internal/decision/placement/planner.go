package placement

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// planner places the pods of one request, one after another, and collects the answer.
type planner struct {
	*Request
	clusterResources *nodefit.ClusterResources
	// assumed has the nodes that have been given pods. usedNodes lists them in the order of their first pods.
	assumed     map[string]*candidateNode
	usedNodes   []*model.Node
	assignments []assignment
	advice      *Advice
	// unplaced counts, by a pod's position, its replicas that found no node.
	unplaced map[int]int
	// within is nil unless the planner is trying what happens if the pods can go only to those nodes.
	within *index.NodeSet
	// limits fixes the nodes of some pod sets: it has the most pods of each such set that each node may get.
	// An earlier stage or a setSearch chose those nodes. Forks share the map, so replace it instead of changing it.
	limits map[setKey]nodeCounts
	budget *searchBudget
	// lastGang is the gang that was tried last, with what the next gang can reuse if it is alike. It may be nil.
	lastGang *triedGang
	// triedMoreThanAlikeGangs is set once anything has been tried but gangs that are all alike.
	triedMoreThanAlikeGangs bool
	// emptyUnits is nil until a pod's score needs it.
	emptyUnits *cache.EmptyUnits
	// recentScores belongs to one planner. It must be dropped when an assumed pod is taken back.
	recentScores []*shapeScores
	// evictions counts the victims of each disruption budget so far.
	evictions map[*kubeobject.DisruptionBudget]int
	// keptMembers counts the running pods that gangs have been found to stand for. It is replaced and never changed.
	keptMembers map[runningKey]int
	// forHold is set when the pods will be kept to the nodes that are chosen for them, in room that is free now.
	forHold bool
	// hadChoice is set once a pod has been placed that could have gone elsewhere.
	hadChoice bool
	// orderMatters is set once different pods share one kubelet's resource managers.
	orderMatters bool
}

func newPlanner(r *Request) *planner {
	return &planner{
		Request:          r.clone(),
		unplaced:         map[int]int{},
		budget:           newSearchBudget(),
		evictions:        map[*kubeobject.DisruptionBudget]int{},
		clusterResources: r.newClusterResources(),
		assumed:          map[string]*candidateNode{},
		advice:           &Advice{Verdict: reason.Fits},
	}
}

// fork returns a planner that can go on without changing this one. Assigning the fork to *p keeps what it has done.
func (p *planner) fork() *planner {
	fork := *p
	fork.Request = p.clone()
	fork.assumed = maps.Clone(p.assumed)
	fork.unplaced = maps.Clone(p.unplaced)
	fork.evictions = maps.Clone(p.evictions)
	fork.usedNodes = slices.Clip(p.usedNodes)
	fork.assignments = slices.Clip(p.assignments)
	fork.advice = new(*p.advice)
	fork.advice.Warnings = slices.Clip(p.advice.Warnings)
	fork.advice.Gangs = slices.Clip(p.advice.Gangs)
	fork.triedMoreThanAlikeGangs = p.triedMoreThanAlikeGangs || p.lastGang != nil
	fork.lastGang = nil
	fork.recentScores = nil
	return &fork
}

// trial returns a fork whose answer has only what the fork itself goes on to place.
func (p *planner) trial() *planner {
	trial := p.fork()
	trial.advice = &Advice{Verdict: reason.Fits}
	return trial
}

// adopt keeps what a trial has placed, all of whose pods have a place.
func (p *planner) adopt(trial *planner) {
	advice := p.advice
	advice.lowerVerdict(trial.advice.Verdict)
	advice.Basis = max(advice.Basis, trial.advice.Basis)
	advice.Gangs = append(advice.Gangs, trial.advice.Gangs...)
	advice.Updates = slices.Concat(advice.Updates, trial.advice.Updates)
	advice.Warnings = append(advice.Warnings, trial.advice.Warnings...)

	trial.advice = advice
	trial.within = p.within
	trial.NoPreemption = p.NoPreemption
	trial.triedMoreThanAlikeGangs = true
	*p = *trial
}

// wantedNodes returns the nodes that the next pod may be given.
func (p *planner) wantedNodes() *index.NodeSet {
	if p.within == nil {
		return p.candidateSet()
	}
	return p.within.Intersection(p.candidateSet())
}

// evaluation is one node's decision on one pod, with the node's score if it takes the pod.
type evaluation struct {
	*candidateNode
	nodefit.Decision
	score
	preference float64
	victims    []*model.Pod
	// tracksEveryState is set when the decision was made with morePodsFollow.
	tracksEveryState bool
}

func (e *evaluation) nodeScore() nodeScore { return nodeScore{score: e.score, node: e.Number} }

// assignment is one pod on the node that was chosen for it.
type assignment struct {
	*evaluation
	pod  *podInfo
	set  setKey
	rank int
	// podName is the replica's own name. gang is empty for a pod outside a gang.
	podName string
	gang    string
}

// candidate returns a node with the pods that have been placed on it so far.
func (p *planner) candidate(name string, node *model.Node) *candidateNode {
	if assumed := p.assumed[name]; assumed != nil {
		return assumed
	}
	return p.newCandidate(name, node)
}

// evaluate filters and scores one node. node is nil for a candidate that the fleet lacks.
func (p *planner) evaluate(name string, node *model.Node, pod *podInfo) *evaluation {
	candidate := p.candidate(name, node)
	return p.scored(candidate, pod, candidate.filter(pod, p.clusterResources, kubelet.Options{}))
}

func (p *planner) scored(candidate *candidateNode, pod *podInfo, decision nodefit.Decision) *evaluation {
	e := &evaluation{candidateNode: candidate, Decision: decision}
	if e.Verdict != reason.NoFit {
		p.setScore(e, pod)
	}
	return e
}

func (p *planner) setScore(e *evaluation, pod *podInfo) {
	e.score = scoreWithoutStrategy(e.NodeInfo, pod.PodSet, &e.Decision)
	e.strategy = p.strategyScore(e.Node, e.load(), &e.Decision)
}

// record adds an assignment to the answer.
func (p *planner) record(a assignment) {
	a.Doubt(a.pod.unevaluated...)
	p.assignments = append(p.assignments, a)
	p.advice.Basis = max(p.advice.Basis, BasisOf(a.Node))
	p.lowerVerdict(a.Verdict)
	if len(a.Assumed) == 0 {
		p.usedNodes = append(p.usedNodes, p.givenFleet.Get(a.Name))
	}
}

// assume adds a pod to its node, so that later pods see it.
func (p *planner) assume(node *candidateNode, pod *podInfo, decision nodefit.Decision) {
	p.orderMatters = p.orderMatters || node.orderMatters(pod)
	p.assumed[node.Name] = node.assume(pod, decision)
	p.clusterResources = decision.Cluster
	placed := pod.filters.Place(node.Number)
	pod.filters.Count(placed, 1)
	p.cluster.Placed = append(p.cluster.Placed, placed)
	if p.emptyUnits != nil {
		p.emptyUnits = p.emptyUnits.With(node.Number)
	}
}

// doubtSince adds a doubt to each assignment from a position on.
func (p *planner) doubtSince(first int, doubt reason.Doubt) {
	for _, a := range p.assignments[first:] {
		a.Doubt(doubt)
		p.lowerVerdict(reason.MayFail)
	}
}

func (p *planner) lowerVerdict(verdict reason.Verdict) { p.advice.lowerVerdict(verdict) }

// devicesOf returns a pod's devices. They are final only once all pods are placed, because a later pod can change them.
func (p *planner) devicesOf(a assignment) []nodefit.Allocation {
	if len(a.pod.Requests) == 0 {
		return nil
	}
	return p.assumed[a.Name].AllocationsByPod[len(a.Assumed)]
}

// placement returns an assignment as an answer has it.
func (p *planner) placement(a assignment) *Placement {
	score := Score{Alignment: a.alignment, Preference: a.preference, Strategy: a.strategy, Parts: map[string]float64{}}
	p.strategyParts(a.Node, a.load(), &a.Decision, func(name string, part float64) { score.Parts[name] = rounded(part) })
	return &Placement{
		Name:     a.podName,
		Gang:     a.gang,
		Rank:     a.rank,
		Pod:      a.pod.PodSet,
		Node:     a.Node,
		Decision: &a.Decision,
		Score:    score,
		Victims:  a.victims,
		set:      a.set,
	}
}

func (p *planner) warn(warning reason.Warning) {
	p.advice.Warnings = append(p.advice.Warnings, warning)
}

// finish completes the answer.
func (p *planner) finish() *Advice {
	for _, a := range p.assignments {
		placement := p.placement(a)
		placement.Allocations = p.devicesOf(a)
		p.advice.Placements = append(p.advice.Placements, placement)
	}
	if p.advice.Unplaced > 0 && p.fleet.HoldCount() > 0 {
		p.warn(reason.HoldsKeepRoom{})
	}
	if p.advice.Verdict != reason.NoFit {
		p.advice.NearestMiss = nil
	}
	if p.orderMatters {
		p.warn(reason.OrderMatters{})
	}
	p.advice.Stopped = p.cluster.Stopped
	p.advice.GivenKinds = p.fleet.Objects.Kinds()
	p.advice.Warnings = append(p.advice.Warnings, p.warnings(p.usedNodes)...)
	return p.advice
}
