package rules

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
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
		tolerationsFinal: pod.Spec.GetCreated() || pod.Spec.GetEveryNode(),
	}
}

type taintFilter struct {
	pod *workload.PodSet
	// plugin says whether the API server runs the admission plugin ExtendedResourceToleration.
	plugin model.PluginState
	// tolerationsFinal is set when nothing will add a toleration before the pod's node is chosen.
	tolerationsFinal bool
}

func (f *taintFilter) Filter(info NodeInfo) Result {
	var doubts []kubelet.Doubt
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
	const cause = headroomv1.RejectionCause_REJECTION_CAUSE_TAINT
	mayGetAnyToleration := !f.tolerationsFinal && f.pod.Spec.GetGetsTolerations()
	if mayGetAnyToleration && !strings.HasPrefix(taint.Key, conditionTaintPrefix) {
		return doubted(workload.NotEvaluated("whether the pod's runtime class or queue tolerates taint " + taint.ToString()))
	}
	text := "the pod does not tolerate taint " + taint.ToString()
	if taint.Effect == corev1.TaintEffectNoExecute {
		return ineligible(cause, "TaintToleration", text)
	}
	mayRequest, requests := f.requestsResource(node, taint.Key)
	if !mayRequest || f.tolerationsFinal || f.plugin == model.PluginOff {
		return ineligible(cause, "", text)
	}
	if !requests || f.plugin == model.PluginUnknown {
		return doubted(workload.NotEvaluated("whether the API server's ExtendedResourceToleration plugin lets the pod tolerate taint " + taint.ToString()))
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
