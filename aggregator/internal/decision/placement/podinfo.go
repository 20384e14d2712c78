package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxNamedDoubts bounds how many hard rules, and how many skipped workloads, each placement of a pod names.
const maxNamedDoubts = 10

// podInfo is one pod of a request, with the rules that apply to it.
type podInfo struct {
	*workload.PodSet
	filters *rules.Filters
	// unevaluated has the doubts that hold on every node. They are added to an answer
	// after its nodes are chosen, so that nodes still rank by their own doubts.
	unevaluated []kubelet.Doubt
}

// withRequest returns the pod with one container's request for a resource changed. No rule reads amounts, so the filters stay.
func (p podInfo) withRequest(container int, resource string, quantity int64) *podInfo {
	p.PodSet = p.WithRequest(container, resource, quantity)
	return &p
}

// namesNode reports whether the pod has spec.nodeName, so that no scheduler sees it.
func (p *podInfo) namesNode() bool { return p.Spec.GetNodeName() != "" }

// noteUnevaluated sets the doubts that hold on every node for each pod of the request.
func (r *Request) noteUnevaluated(skippedWorkloads []string) {
	withAntiAffinity := slices.DeleteFunc(slices.Clone(r.allPods), func(pod *podInfo) bool { return len(pod.AntiAffinity) == 0 })
	for _, pod := range r.allPods {
		if !pod.namesNode() {
			pod.noteAntiAffinity(withAntiAffinity)
		}
		hardRules := pod.Spec.GetUnevaluatedHardRules()
		for _, rule := range hardRules[:min(len(hardRules), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, workload.NotEvaluated(rule))
		}
		namespaceRule := r.fleet.NamespaceRule(cmp.Or(pod.Spec.GetNamespace(), corev1.NamespaceDefault))
		if namespaceRule != "" && !pod.Spec.GetCreated() {
			pod.unevaluated = append(pod.unevaluated, workload.NotEvaluated(namespaceRule))
		}
		for _, name := range skippedWorkloads[:min(len(skippedWorkloads), maxNamedDoubts)] {
			pod.unevaluated = append(pod.unevaluated, kubelet.Doubt{
				Cause:   headroomv1.DoubtCause_DOUBT_CAUSE_WORKLOAD_SKIPPED,
				Message: name + " was skipped, and its pods need room too",
			})
		}
	}
}

// noteAntiAffinity doubts a pod for its own anti-affinity, or else for that of another pod of its request.
func (p *podInfo) noteAntiAffinity(withAntiAffinity []*podInfo) {
	if len(p.AntiAffinity) > 0 {
		p.unevaluated = append(p.unevaluated, workload.NotEvaluated("required pod anti-affinity"))
		return
	}
	maySelect := func(term model.AntiAffinityTerm) bool { return term.MaySelect(p.Spec) }
	for _, other := range withAntiAffinity {
		if slices.ContainsFunc(other.AntiAffinity, maySelect) {
			p.unevaluated = append(p.unevaluated, workload.AntiAffinityDoubt(other.Name))
			return
		}
	}
}
