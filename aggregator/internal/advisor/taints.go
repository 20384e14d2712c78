package advisor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/class"
	"github.com/headroom/headroom/aggregator/internal/class/allot"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// conditionTaintPrefix begins the taints that Kubernetes gives a node for a condition, such as disk pressure.
const conditionTaintPrefix = "node.kubernetes.io/"

// checkTaints refuses a pod that does not tolerate the node's taints, or returns doubts if a toleration may yet be
// added. bound is set for a pod that names its node. Only NoExecute taints apply to such a pod, as in the kubelet.
func (s site) checkTaints(pod *workload.Pod, bound bool) (*admission.Refusal, []admission.Doubt) {
	isUntolerated := func(key string) bool {
		return !bound && !pod.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	switch {
	case s.node.NotReady && isUntolerated(corev1.TaintNodeNotReady):
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_NOT_READY, "", "the node is not ready"), nil
	case s.node.Cordoned && isUntolerated(corev1.TaintNodeUnschedulable):
		return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_CORDONED, "", "the node is cordoned"), nil
	}
	// The DaemonSet controller chooses nodes by the template's own tolerations.
	tolerationsAreFinal := pod.Spec.GetCreated() || pod.Spec.GetEveryNode()
	var doubts []admission.Doubt
	for _, taint := range s.node.Taints {
		applies := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && !bound
		if !applies || pod.Tolerates(taint) {
			continue
		}
		text := "the pod does not tolerate taint " + taint.ToString()
		if !tolerationsAreFinal && pod.Spec.GetGetsTolerations() && !strings.HasPrefix(taint.Key, conditionTaintPrefix) {
			doubts = append(doubts, workload.NotEvaluated("whether the pod's runtime class or queue tolerates taint "+taint.ToString()))
			continue
		}
		if taint.Effect == corev1.TaintEffectNoExecute {
			return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_TAINT, "TaintToleration", text), nil
		}
		mayRequest, requests := s.requestsResource(pod, taint.Key)
		switch {
		case !mayRequest || tolerationsAreFinal || s.tolerationPlugin == fleet.PluginOff:
			return refuse(headroomv1.RejectionCause_REJECTION_CAUSE_TAINT, "", text), nil
		case !requests || s.tolerationPlugin == fleet.PluginUnknown:
			doubts = append(doubts, workload.NotEvaluated("whether the API server's ExtendedResourceToleration plugin lets the pod tolerate taint "+taint.ToString()))
		}
	}
	return nil, doubts
}

// requestsResource reports whether a pod may request an extended resource on this node, and whether it surely does.
// A pod that asks for a class will request the resources of the devices that serve the class.
func (s site) requestsResource(pod *workload.Pod, resource string) (maybe, surely bool) {
	if !amount.IsExtended(resource) {
		return false, false
	}
	if slices.Contains(pod.Resources(), resource) {
		return true, true
	}
	for _, request := range pod.Requests {
		servedByResource := false
		servedByOthers := pod.Far
		for i := range s.node.Stock {
			it := &s.node.Stock[i]
			serves := slices.ContainsFunc(request.Choices, func(want allot.Want) bool { return want.Match(it) != class.No })
			if serves && it.Origin == class.Plugin && it.Resource == resource {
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
