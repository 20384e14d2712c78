package rules

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// NodeAffinity refuses a node that does not match the pod's node selector or required node affinity.
// It doubts a node whose labels are unknown.
type NodeAffinity struct{}

// PreFilter applies to a pod that has a node selector or required node affinity.
func (NodeAffinity) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if len(pod.Spec.NodeSelector)+len(pod.Spec.NodeAffinity) == 0 {
		return nil
	}
	return affinityFilter{pod: pod}
}

type affinityFilter struct{ pod *workload.PodSet }

func (f affinityFilter) Filter(info NodeInfo) Result {
	if info.Node.LabelsUnknown() {
		for _, key := range f.pod.LabelKeys {
			if _, known := info.Node.Labels[key]; !known {
				return doubted(LabelUnknown{Key: key})
			}
		}
	}
	if f.pod.Selects(nodeObject(info.Name, info.Node.Labels)) {
		return Result{}
	}
	return Result{Refusal: &reason.Refusal{Cause: SelectorMismatch{}, KubeletReason: "NodeAffinity", Permanent: true}}
}

func nodeObject(name string, labels map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func (f affinityFilter) Suspects(nodes *index.Index) *index.NodeSet {
	return surelySelected(nodes, f.pod).Complement().Union(nodes.With(index.LabelsUnknown))
}

// surelySelected returns the nodes that the index shows to match a pod's node selector and required affinity.
func surelySelected(nodes *index.Index, pod *workload.PodSet) *index.NodeSet {
	matching := nodes.All()
	for key, wanted := range pod.Spec.NodeSelector {
		matching.InPlaceIntersection(nodes.WithLabel(key, func(value string, found bool) bool { return found && value == wanted }))
	}
	if terms := pod.Spec.NodeAffinity; len(terms) > 0 {
		matchingAnyTerm := nodes.EmptySet()
		for _, term := range terms {
			matchingAnyTerm.InPlaceUnion(surelyMatching(nodes, term))
		}
		matching.InPlaceIntersection(matchingAnyTerm)
	}
	return matching
}

// surelyMatching returns the nodes that the index shows to match one term. The index has no set for a node's name.
func surelyMatching(nodes *index.Index, term corev1.NodeSelectorTerm) *index.NodeSet {
	if len(term.MatchFields) > 0 || len(term.MatchExpressions) == 0 {
		return nodes.EmptySet()
	}
	matching := nodes.All()
	for _, expression := range term.MatchExpressions {
		alone := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{expression}}
		selector, err := model.NodeSelector(&model.PodSpec{NodeAffinity: []corev1.NodeSelectorTerm{alone}})
		if err != nil {
			return nodes.EmptySet() // Only a preferred term can be malformed here.
		}
		node := nodeObject("", map[string]string{})
		matching.InPlaceIntersection(nodes.WithLabel(expression.Key, func(value string, found bool) bool {
			clear(node.Labels)
			if found {
				node.Labels[expression.Key] = value
			}
			matches, _ := selector.Match(node)
			return matches
		}))
	}
	return matching
}

// SelectorMismatch means that the node does not match the pod's node selector or required affinity.
type SelectorMismatch struct{}

// RefusalKind implements reason.Cause.
func (SelectorMismatch) RefusalKind() reason.RefusalKind { return reason.RefusedNodeSelector }

// LabelUnknown means that the pod selects on a label that only the missing Node object could tell.
type LabelUnknown struct{ Key string }

// DoubtKind implements reason.Doubt.
func (LabelUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
