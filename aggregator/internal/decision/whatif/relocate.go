package whatif

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// relocator finds new nodes for the pods that leave theirs.
type relocator struct {
	replacements *replacements
	selectors    selectorUse
}

func newRelocator(fleet placement.Fleet) *relocator {
	return &relocator{replacements: newReplacements(), selectors: selectorUseOf(fleet.Snapshot)}
}

// relocation is where some pods would start again.
type relocation struct {
	advice *placement.Advice
	pods   []runningPod
	// placements lacks the pods that have no place.
	placements map[*model.Pod]*placement.Placement
}

// withDrainedNodes returns a fleet in which some nodes are cordoned and drained. They stay in the fleet, as they would in
// the cluster, where the scheduler still counts their domains for spread constraints.
func withDrainedNodes(fleet placement.Fleet, nodes []*model.Node) placement.Fleet {
	closed := map[string]*model.Node{}
	for _, node := range nodes {
		closed[node.Name] = node.Closed()
	}
	fleet.Snapshot = fleet.WithNodes(closed)
	return fleet
}

// place places the replacements of some pods on a fleet that no longer has those pods. It keeps them off the closed nodes.
func (r *relocator) place(
	ctx context.Context, fleet placement.Fleet, pods []runningPod, closed []string, options placement.Options,
) (*relocation, error) {
	result := &relocation{
		advice:     &placement.Advice{Verdict: reason.Fits},
		pods:       pods,
		placements: make(map[*model.Pod]*placement.Placement, len(pods)),
	}
	if len(pods) == 0 {
		return result, ctx.Err()
	}
	replacements := make([]replacement, len(pods))
	for i, pod := range pods {
		replacements[i] = r.replacements.of(pod.Pod)
	}
	grouped := r.replacements.groupAlike(replacements, r.selectors.with(replacements, nil))
	for _, spec := range grouped.specs {
		if toleratesCordon(spec) {
			spec.ExcludedNodes = closed
		}
	}
	query := placement.QueryFor(grouped.specs...)
	query.Options = options
	var err error
	result.advice, err = advise(ctx, fleet, query)
	if err != nil {
		return nil, err
	}
	for _, p := range result.advice.Placements {
		result.placements[grouped.byRank[p.Rank].replaces] = p
	}
	return result, nil
}

func toleratesCordon(spec *model.PodSpec) bool {
	return slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == "" || t.Key == corev1.TaintNodeUnschedulable
	})
}

// isSure reports whether a pod's replacement is sure to start.
func (r *relocation) isSure(pod runningPod) bool {
	p := r.placements[pod.Pod]
	return p != nil && p.Verdict == reason.Fits
}

// unsurePods returns the pods whose replacements have no place, or a place that is not certain.
func (r *relocation) unsurePods() []runningPod {
	return slices.DeleteFunc(slices.Clone(r.pods), r.isSure)
}

// moveOf returns where a pod would go. The move has no destination if the pod has no place, or was not to be placed.
func (r *relocation) moveOf(pod runningPod) Move {
	move := Move{Pod: pod.Pod, From: pod.node.Name}
	if p := r.placements[pod.Pod]; p != nil {
		move.To = p.Node.Name
	}
	return move
}

// addFindings adds the pods that are not sure to start again.
func (r *relocation) addFindings(found *findings) {
	// Unless the advice rules it out, the pods might all fit if they were placed in another way.
	effect := reason.Doubtful
	if r.advice.Verdict == reason.NoFit {
		effect = reason.Loses
	}
	for _, pod := range r.unsurePods() {
		p := r.placements[pod.Pod]
		if p == nil {
			found.addPod(pod, reason.DrainFinding{Kind: reason.NoPlace, Effect: effect, Subject: strings.Join(pod.VolumeClaims, ", ")})
			continue
		}
		finding := reason.DrainFinding{Kind: reason.MayNotStart, Effect: reason.Doubtful}
		if len(p.Doubts) > 0 {
			finding.Doubt = p.Doubts[0]
		}
		found.addPod(pod, finding)
	}
}

// arrivals returns the replacement of each pod that has a place.
func (r *relocation) arrivals() []arrival {
	var arrivals []arrival
	for _, old := range r.pods {
		p := r.placements[old.Pod]
		if p == nil {
			continue
		}
		pod := *old.Pod
		pod.UID += "-replacement"
		pod.Reported = false
		pod.NotReady = false
		pod.Disruption.NotStarted = false
		pod.HoldRef = nil
		pod.VGPUs = p.Pod.Pod.VGPUs
		arrivals = append(arrivals, arrival{pod: &pod, placement: p})
	}
	return arrivals
}
