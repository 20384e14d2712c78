package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxNamedDoubts bounds how many hard rules, and how many skipped workloads, each placement of a pod names.
const maxNamedDoubts = 10

// NoteUnevaluated sets Unevaluated and AntiAffinityDomains for each pod of a request.
func NoteUnevaluated(pods []*Pod, view fleet.View, skippedWorkloads []string) {
	withAntiAffinity := slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return len(pod.AntiAffinity) == 0 })
	for _, pod := range pods {
		// No scheduler sees a pod that names its node, so no anti-affinity bears on it.
		if pod.Spec.GetNodeName() == "" {
			pod.AntiAffinityDomains = antiAffinityDomainsFor(view, pod.Spec)
			pod.noteAntiAffinity(withAntiAffinity)
		}
		rules := pod.Spec.GetUnevaluatedHardRules()
		for _, rule := range rules[:min(len(rules), maxNamedDoubts)] {
			pod.Unevaluated = append(pod.Unevaluated, NotEvaluated(rule))
		}
		namespaceRule := view.NamespaceRule(cmp.Or(pod.Spec.GetNamespace(), corev1.NamespaceDefault))
		if namespaceRule != "" && !pod.Spec.GetCreated() {
			pod.Unevaluated = append(pod.Unevaluated, NotEvaluated(namespaceRule))
		}
		for _, name := range skippedWorkloads[:min(len(skippedWorkloads), maxNamedDoubts)] {
			pod.Unevaluated = append(pod.Unevaluated, admission.Doubt{
				Cause:   headroomv1.DoubtCause_DOUBT_CAUSE_WORKLOAD_SKIPPED,
				Message: name + " was skipped, and its pods need room too",
			})
		}
	}
}

// noteAntiAffinity adds a doubt for the pod's own anti-affinity, or else for the anti-affinity of another pod in
// its request.
func (p *Pod) noteAntiAffinity(withAntiAffinity []*Pod) {
	if len(p.AntiAffinity) > 0 {
		p.Unevaluated = append(p.Unevaluated, NotEvaluated("required pod anti-affinity"))
		return
	}
	for _, other := range withAntiAffinity {
		if slices.ContainsFunc(other.AntiAffinity, func(term fleet.AntiAffinityTerm) bool { return term.MaySelect(p.Spec) }) {
			p.Unevaluated = append(p.Unevaluated, antiAffinityDoubt(other.Name))
			return
		}
	}
}

// NotEvaluated returns the doubt about a hard rule.
func NotEvaluated(rule string) admission.Doubt {
	return admission.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_RULE_NOT_EVALUATED, Message: "not evaluated: " + rule}
}

// IsUnevaluated reports whether a doubt is about a rule or a workload that was not evaluated, and so not about room.
func IsUnevaluated(cause headroomv1.DoubtCause) bool {
	return cause == headroomv1.DoubtCause_DOUBT_CAUSE_RULE_NOT_EVALUATED || cause == headroomv1.DoubtCause_DOUBT_CAUSE_WORKLOAD_SKIPPED
}
