package model

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// NodeSelector returns a pod's node selector and required affinity. Its errors name the field.
func NodeSelector(spec *PodSpec) (nodeaffinity.RequiredNodeAffinity, error) {
	var affinity *corev1.Affinity
	if len(spec.NodeAffinity) > 0 {
		required := &corev1.NodeSelector{NodeSelectorTerms: spec.NodeAffinity}
		if _, err := nodeaffinity.NewNodeSelector(required, field.WithPath(field.NewPath("nodeAffinity"))); err != nil {
			return nodeaffinity.RequiredNodeAffinity{}, err
		}
		affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	return nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, affinity), nil
}

// LabelRules is a pod's requirements on node labels. It is zero for a pod without any, and can be compared with ==.
type LabelRules struct{ spec EncodedSpec }

// LabelRulesOf returns a spec's requirements on node labels. It leaves out node names, in which all pods of a DaemonSet differ.
func LabelRulesOf(s *PodSpec) LabelRules {
	var terms []corev1.NodeSelectorTerm
	for _, term := range s.NodeAffinity {
		if len(term.MatchExpressions) > 0 {
			terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions})
		}
	}
	if len(terms)+len(s.NodeSelector) == 0 {
		return LabelRules{}
	}
	return LabelRules{spec: EncodeSpec(PodSpec{NodeSelector: s.NodeSelector, NodeAffinity: terms})}
}

// Compare puts rules in a fixed order.
func (r LabelRules) Compare(other LabelRules) int { return r.spec.Compare(other.spec) }

func (r LabelRules) selector() nodeaffinity.RequiredNodeAffinity {
	selector, _ := NodeSelector(r.spec.Decode()) // A malformed selector matches every node, so it favours no node.
	return selector
}
