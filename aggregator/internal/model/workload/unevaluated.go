package workload

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NotEvaluated returns the doubt about a hard rule that Headroom does not evaluate.
func NotEvaluated(rule string) kubelet.Doubt {
	return kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_RULE_NOT_EVALUATED, Message: "not evaluated: " + rule}
}

// AntiAffinityDoubt returns the doubt about another pod's required anti-affinity.
func AntiAffinityDoubt(otherPod string) kubelet.Doubt {
	return NotEvaluated("the required anti-affinity of " + otherPod + ", which may select this pod")
}

// IsUnevaluated reports whether a doubt is about a rule or a workload that was not evaluated, rather than about free resources.
func IsUnevaluated(cause headroomv1.DoubtCause) bool {
	return cause == headroomv1.DoubtCause_DOUBT_CAUSE_RULE_NOT_EVALUATED || cause == headroomv1.DoubtCause_DOUBT_CAUSE_WORKLOAD_SKIPPED
}
