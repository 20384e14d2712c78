package placement

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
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
	// nextRank is the rank of the next pod outside a gang.
	nextRank int
	// hadChoice is set once a pod has been placed that could have gone elsewhere.
	hadChoice bool
	// orderMatters is set once different pods share one kubelet's resource managers.
	orderMatters bool
}

func newPlanner(r *Request) *planner {
	return &planner{
		Request:          r,
		clusterResources: r.newClusterResources(),
		assumed:          map[string]*candidateNode{},
		advice:           &Advice{Verdict: reason.Fits},
	}
}

// evaluation is one node's decision on one pod, with the node's score if it takes the pod.
type evaluation struct {
	*candidateNode
	nodefit.Decision
	score
}

func (e *evaluation) nodeScore() nodeScore { return nodeScore{score: e.score, name: e.Name} }

// assignment is one pod on the node that was chosen for it.
type assignment struct {
	*evaluation
	pod  *podInfo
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
	e := &evaluation{candidateNode: candidate, Decision: candidate.filter(pod, p.clusterResources, kubelet.Options{})}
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
		p.usedNodes = append(p.usedNodes, a.Node)
	}
}

// assume adds a pod to its node, so that later pods see it.
func (p *planner) assume(node *candidateNode, pod *podInfo, decision nodefit.Decision) {
	p.orderMatters = p.orderMatters || node.orderMatters(pod)
	p.assumed[node.Name] = node.assume(pod, decision)
	p.clusterResources = decision.Cluster
}

// lowerVerdict keeps the worse of the answer's verdict and another.
func (p *planner) lowerVerdict(verdict reason.Verdict) {
	if verdict == reason.NoFit || p.advice.Verdict == reason.Fits {
		p.advice.Verdict = verdict
	}
}

// devicesOf returns a pod's devices. They are final only once all pods are placed, because a later pod can change them.
func (p *planner) devicesOf(a assignment) []nodefit.Allocation {
	if len(a.pod.Requests) == 0 {
		return nil
	}
	return p.assumed[a.Name].AllocationsByPod[len(a.Assumed)]
}

// placement returns an assignment as an answer has it.
func (p *planner) placement(a assignment) *Placement {
	score := Score{Alignment: a.alignment, Strategy: a.strategy, Parts: map[string]float64{}}
	p.strategyParts(a.Node, a.load(), &a.Decision, func(name string, part float64) { score.Parts[name] = rounded(part) })
	return &Placement{
		Name:     a.podName,
		Gang:     a.gang,
		Rank:     a.rank,
		Pod:      a.pod.PodSet,
		Node:     a.Node,
		Decision: &a.Decision,
		Score:    score,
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
	if p.Explain != "" {
		p.advice.Explanation = p.explanation()
	}
	p.advice.Warnings = append(p.advice.Warnings, p.warnings(p.usedNodes)...)
	return p.advice
}
