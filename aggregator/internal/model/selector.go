package model

import (
	"unique"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeSelector returns a pod's node selector and required affinity. Its errors name the field.
func NodeSelector(spec *headroomv1.PodSpec) (nodeaffinity.RequiredNodeAffinity, error) {
	var affinity *corev1.Affinity
	if len(spec.GetNodeAffinity()) > 0 {
		required := &corev1.NodeSelector{}
		for _, term := range spec.GetNodeAffinity() {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: requirements(term.GetMatchExpressions()),
				MatchFields:      requirements(term.GetMatchFields()),
			})
		}
		if _, err := nodeaffinity.NewNodeSelector(required, field.WithPath(field.NewPath("nodeAffinity"))); err != nil {
			return nodeaffinity.RequiredNodeAffinity{}, err
		}
		affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	return nodeaffinity.NewRequiredNodeAffinity(spec.GetNodeSelector(), affinity), nil
}

func requirements(specs []*headroomv1.NodeSelectorRequirement) (out []corev1.NodeSelectorRequirement) {
	for _, r := range specs {
		out = append(out, corev1.NodeSelectorRequirement{
			Key:      r.GetKey(),
			Operator: corev1.NodeSelectorOperator(r.GetOperator()),
			Values:   r.GetValues(),
		})
	}
	return out
}

// LabelRules is a pod's requirements on node labels, in encoded form. It is zero for a pod without any.
type LabelRules struct{ encoded unique.Handle[string] }

// labelRulesOf returns a spec's requirements on node labels. It leaves out node names, in which all pods of a DaemonSet differ.
func labelRulesOf(s *headroomv1.PodSpec) LabelRules {
	var terms []*headroomv1.NodeSelectorTerm
	for _, term := range s.GetNodeAffinity() {
		if len(term.GetMatchExpressions()) > 0 {
			terms = append(terms, &headroomv1.NodeSelectorTerm{MatchExpressions: term.GetMatchExpressions()})
		}
	}
	if len(terms)+len(s.GetNodeSelector()) == 0 {
		return LabelRules{}
	}
	return LabelRules{encoded: internSpec(&headroomv1.PodSpec{NodeSelector: s.GetNodeSelector(), NodeAffinity: terms})}
}

func (r LabelRules) String() string {
	if r == (LabelRules{}) {
		return ""
	}
	return r.encoded.Value()
}

func (r LabelRules) selector() nodeaffinity.RequiredNodeAffinity {
	spec := &headroomv1.PodSpec{}
	_ = proto.Unmarshal([]byte(r.String()), spec) // labelRulesOf wrote it.
	selector, _ := NodeSelector(spec)             // A malformed selector matches every node, so it favours no node.
	return selector
}
