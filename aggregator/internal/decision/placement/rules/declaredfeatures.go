package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// NodeDeclaredFeatures doubts a node that does not declare a feature that the pod needs. Such a node is ruled out only
// where the scheduler or the kubelet has the feature gate NodeDeclaredFeatures on, which a Node does not tell.
type NodeDeclaredFeatures struct{}

// PreFilter applies to a pod that needs a feature.
func (NodeDeclaredFeatures) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if len(pod.Spec.RequiredFeatures) == 0 {
		return nil
	}
	return featureFilter{required: pod.Spec.RequiredFeatures}
}

type featureFilter struct{ required []string }

func (f featureFilter) Filter(info NodeInfo) Result {
	for _, feature := range f.required {
		if !slices.Contains(info.Node.DeclaredFeatures, feature) {
			return doubted(FeatureNotDeclared{Feature: feature})
		}
	}
	return Result{}
}

// FeatureNotDeclared means that the node's status.declaredFeatures lacks a feature that the pod needs.
type FeatureNotDeclared struct{ Feature string }

// DoubtKind implements reason.Doubt.
func (FeatureNotDeclared) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
