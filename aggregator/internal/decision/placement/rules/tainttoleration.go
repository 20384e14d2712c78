package rules

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// conditionTaintPrefix begins the taints that Kubernetes gives a node for a condition, such as disk pressure.
const conditionTaintPrefix = "node.kubernetes.io/"

// TaintToleration refuses a node that has a taint that the pod does not tolerate.
// It doubts the node if the API server or a controller may yet give the pod that toleration.
type TaintToleration struct{}

// PreFilter applies to every pod.
func (TaintToleration) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	return &taintFilter{
		pod:    pod,
		plugin: cluster.ExtendedResourceToleration(),
		// The DaemonSet controller chooses nodes by the template's own tolerations.
		tolerationsFinal: pod.Spec.Created || pod.Spec.EveryNode,
	}
}

type taintFilter struct {
	pod *workload.PodSet
	// plugin says whether the API server runs the admission plugin ExtendedResourceToleration.
	plugin model.PluginState
	// tolerationsFinal is set when the API server will add no toleration before the pod's node is chosen.
	tolerationsFinal bool
}

func (f *taintFilter) Filter(info NodeInfo) Result {
	var doubts []reason.Doubt
	for _, taint := range info.Node.Taints {
		if !f.repels(taint) {
			continue
		}
		result := f.checkUntolerated(info.Node, taint)
		if result.Refusal != nil {
			return result
		}
		doubts = append(doubts, result.Doubts...)
	}
	return Result{Doubts: doubts}
}

func (f *taintFilter) Suspects(nodes *index.Index) *index.NodeSet { return nodes.WithTaint(f.repels) }

// repels reports whether a taint keeps out the pod as it is now. A kubelet checks only NoExecute taints.
func (f *taintFilter) repels(taint corev1.Taint) bool {
	scheduled := !namesNode(f.pod)
	applies := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && scheduled
	return applies && !f.pod.Tolerates(taint)
}

// checkUntolerated decides on a taint that the pod's own tolerations do not cover.
func (f *taintFilter) checkUntolerated(node *model.Node, taint corev1.Taint) Result {
	name := taint.ToString()
	mayGetAnyToleration := f.pod.Spec.GetsTolerations && !f.pod.Spec.EveryNode
	if mayGetAnyToleration && !strings.HasPrefix(taint.Key, conditionTaintPrefix) {
		return doubted(RuntimeClassMayTolerate{Taint: name})
	}
	if taint.Effect == corev1.TaintEffectNoExecute {
		return Result{Refusal: &reason.Refusal{Cause: UntoleratedTaint{Taint: name}, KubeletReason: "TaintToleration", Permanent: true}}
	}
	mayRequest, requests := f.requestsResource(node, taint.Key)
	if !mayRequest || f.tolerationsFinal || f.plugin == model.PluginOff {
		return ineligible(UntoleratedTaint{Taint: name})
	}
	if !requests || f.plugin == model.PluginUnknown {
		return doubted(PluginMayTolerate{Taint: name})
	}
	return Result{}
}

// requestsResource reports whether the pod may request an extended resource on a node, and whether it surely does.
// A pod that asks for a class will request the resources of the devices that serve the class.
func (f *taintFilter) requestsResource(node *model.Node, resource string) (maybe, surely bool) {
	if !amount.IsExtended(resource) {
		return false, false
	}
	if slices.Contains(f.pod.Resources(), resource) {
		return true, true
	}
	for _, request := range f.pod.Requests {
		servedByResource := false
		servedByOthers := f.pod.MultiNode
		for i := range node.Devices {
			item := &node.Devices[i]
			serves := slices.ContainsFunc(request.Choices, func(want allot.DeviceRequest) bool { return want.Match(item) != class.No })
			if serves && item.Origin == class.Plugin && item.Resource == resource {
				servedByResource = true
			} else if serves {
				servedByOthers = true
			}
		}
		if servedByResource && !servedByOthers {
			return true, true
		}
		maybe = maybe || servedByResource
	}
	return maybe, false
}

// UntoleratedTaint means that the pod does not tolerate a taint, which is written as KEY=VALUE:EFFECT.
type UntoleratedTaint struct{ Taint string }

// RefusalKind implements reason.Cause.
func (UntoleratedTaint) RefusalKind() reason.RefusalKind { return reason.RefusedTaint }

// RuntimeClassMayTolerate means that the pod's runtime class or queue may add a toleration for a taint.
type RuntimeClassMayTolerate struct{ Taint string }

// DoubtKind implements reason.Doubt.
func (RuntimeClassMayTolerate) DoubtKind() reason.DoubtKind { return reason.DoubtRuleNotEvaluated }

// PluginMayTolerate means that the admission plugin ExtendedResourceToleration may add a toleration for a taint.
type PluginMayTolerate struct{ Taint string }

// DoubtKind implements reason.Doubt.
func (PluginMayTolerate) DoubtKind() reason.DoubtKind { return reason.DoubtRuleNotEvaluated }
