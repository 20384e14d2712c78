package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Advice says where a workload would start.
type Advice struct {
	// Verdict is for all of the pods together, and Basis is the weakest among the placements.
	Verdict reason.Verdict
	Basis   Basis
	// Placements has the pods that found a place, even if others did not. Unplaced counts those others.
	Placements []*Placement
	Unplaced   int
	// Alternatives is the runners-up for the first pod, the best first.
	Alternatives []*Placement
	// Rejections says why nodes refuse the first pod that is proved not to fit. Without such a pod, it is about
	// the first pod that found no place, or else about the first pod.
	Rejections []Rejection
	// NearestMiss is nil unless the verdict is NoFit.
	NearestMiss *NearestMiss
	// RefusedBy is left zero by Advise, since finding it can take a second placement. RefusingGate finds it.
	RefusedBy Gate
	// Gangs has one entry for each gang. The gangs' pods are among the placements.
	Gangs []*GangAdvice
	// Updates has one entry for each workload that has pods already.
	Updates []*UpdateAdvice
	// Stopped has the pods that would stop for the placements, such as the old pods of a rollout.
	Stopped []*model.Pod
	// Elastic has one entry for each pod that has an elastic range.
	Elastic []*ElasticAdvice
	// Queues has at least one entry for each workload that is in a queue.
	Queues   []*QueueAdvice
	Warnings []reason.Warning
	// GivenKinds has the kinds of object, beside nodes and pods, that were watched or given.
	GivenKinds []string
	// Explanation is nil unless the query asked for one.
	Explanation *Explanation
}

// AllPlaced reports whether every pod has a place, sure or not.
func (a *Advice) AllPlaced() bool { return a.Unplaced == 0 && a.Verdict != reason.NoFit }

// setUncertain makes the verdict MayFail, whatever it was.
func (a *Advice) setUncertain() {
	a.Verdict = reason.MayFail
	a.NearestMiss = nil
	for _, gang := range a.Gangs {
		if gang.Verdict == reason.NoFit {
			gang.Verdict = reason.MayFail
		}
	}
}

// lowerVerdict keeps the worse of the answer's verdict and another.
func (a *Advice) lowerVerdict(verdict reason.Verdict) {
	if verdict == reason.NoFit || a.Verdict == reason.Fits {
		a.Verdict = verdict
	}
}

// Preempts reports whether any pod starts only by evicting others.
func (a *Advice) Preempts() bool {
	return slices.ContainsFunc(a.Placements, func(p *Placement) bool { return len(p.Victims) > 0 })
}

// Doubtful reports whether a placement has any doubt other than that its host runs no kubelet.
func (a *Advice) Doubtful() bool {
	counts := func(doubt reason.Doubt) bool { return doubt.DoubtKind() != reason.DoubtNoKubelet }
	return slices.ContainsFunc(a.Placements, func(p *Placement) bool { return slices.ContainsFunc(p.Doubts, counts) })
}

// Placement is one pod on one node.
type Placement struct {
	// Name is the replica's own name. Gang is empty for a pod outside a gang.
	Name string
	Gang string
	// Rank is the pod's position in its gang or else in the workload, from 0.
	Rank int
	Pod  *workload.PodSet
	Node *model.Node
	// Decision has the verdict, the doubts, the kubelet's grants and the devices.
	*nodefit.Decision
	Score Score
	// Victims is the pods that the scheduler would evict for this pod.
	Victims []*model.Pod
	set     setKey
}

// GrantsUnknown reports whether it is unknown which CPUs, memory and devices the node's kubelet would give the pod.
func (p *Placement) GrantsUnknown() bool {
	return p.Grants == nil || BasisOf(p.Node) != BasisKubelet && p.Pod.Shape.Managed()
}

// Score is the parts of a node's score that an answer shows, beside the Cost of its devices.
type Score struct {
	Alignment float64
	// Preference is 0 for a pod to which no soft rule applies.
	Preference float64
	// Strategy is the mean of Parts.
	Strategy float64
	Parts    map[string]float64
}

// Rejection is the nodes that refuse a pod for one cause.
type Rejection struct {
	// The Have of Refusal is the largest amount among the nodes.
	reason.Refusal
	NodeCount int
	// Nodes names a few of the nodes, with the one that has the most first.
	Nodes []string
}

// Explanation walks through one node's decision on one pod.
type Explanation struct {
	Pod, Node string
	Steps     []reason.Step
	Verdict   reason.Verdict
	Doubts    []reason.Doubt
	// Refusal is zero unless the verdict is NoFit.
	Refusal reason.Refusal
}

// Basis is what a verdict rests on. A greater value is a weaker basis, and the zero value is none.
type Basis int

const (
	// BasisKubelet is a model of the node's kubelet, from its exporter's report.
	BasisKubelet Basis = iota + 1
	// BasisNUMATotals is the amounts on each NUMA node, from a NodeResourceTopology.
	BasisNUMATotals
	// BasisTotals is the node's totals alone.
	BasisTotals
)

// BasisOf returns what a verdict on a node rests on. node may be nil.
func BasisOf(node *model.Node) Basis {
	switch {
	case node == nil:
		return 0
	case node.Kubelet == nil:
		return BasisTotals
	case node.Approximate:
		return BasisNUMATotals
	}
	return BasisKubelet
}
