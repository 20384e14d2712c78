package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// maxNamedDoubts bounds how many hard rules, and how many skipped workloads, each placement of a pod names.
const maxNamedDoubts = 10

// podInfo is one pod of a request, with the rules that apply to it.
type podInfo struct {
	*workload.PodSet
	filters *rules.Filters
	// unevaluated has the doubts that hold on every node. They are added to an answer
	// after its nodes are chosen, so that nodes still rank by their own doubts.
	unevaluated []reason.Doubt
}

// withRequest returns the pod with one container's request for a resource changed. No rule reads amounts, so the filters stay.
func (p podInfo) withRequest(container int, resource string, quantity int64) *podInfo {
	p.PodSet = p.WithRequest(container, resource, quantity)
	return &p
}

// namesNode reports whether the pod has spec.nodeName, so that no scheduler sees it.
func (p *podInfo) namesNode() bool { return p.Spec.NodeName != "" }

// noteUnevaluated sets the doubts that hold on every node for each pod of the request.
func (r *Request) noteUnevaluated(skippedWorkloads []string) {
	withAntiAffinity := slices.DeleteFunc(slices.Clone(r.allPods), func(pod *podInfo) bool { return len(pod.AntiAffinity) == 0 })
	for _, pod := range r.allPods {
		if !pod.namesNode() {
			pod.noteAntiAffinity(withAntiAffinity)
		}
		hardRules := pod.Spec.UnevaluatedHardRules
		for _, rule := range hardRules[:min(len(hardRules), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, reason.NotEvaluated{Rule: rule})
		}
		if pod.Spec.ContainersEstimated {
			pod.unevaluated = append(pod.unevaluated, reason.ContainerRequestsUnknown{})
		}
		namespaceRule := r.fleet.NamespaceRule(cmp.Or(pod.Spec.Namespace, corev1.NamespaceDefault))
		if namespaceRule != "" && !pod.Spec.Created {
			pod.unevaluated = append(pod.unevaluated, reason.NotEvaluated{Rule: namespaceRule})
		}
		for _, name := range skippedWorkloads[:min(len(skippedWorkloads), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, reason.WorkloadNotRead{Workload: name})
		}
	}
}

// noteAntiAffinity doubts a pod for its own anti-affinity, or else for that of another pod of its request.
func (p *podInfo) noteAntiAffinity(withAntiAffinity []*podInfo) {
	if len(p.AntiAffinity) > 0 {
		p.unevaluated = append(p.unevaluated, reason.OwnAntiAffinity{})
		return
	}
	maySelect := func(term model.AntiAffinityTerm) bool { return term.MaySelect(p.Spec) }
	for _, other := range withAntiAffinity {
		if slices.ContainsFunc(other.AntiAffinity, maySelect) {
			p.unevaluated = append(p.unevaluated, reason.AntiAffinityOf{Pod: other.Name})
			return
		}
	}
}
