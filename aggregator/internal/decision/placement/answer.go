package placement

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// namedNodes is how many nodes a rejection or a warning names.
const namedNodes = 5

func doubts(list []kubelet.Doubt) (messages []*headroomv1.Doubt) {
	for _, d := range list {
		messages = append(messages, &headroomv1.Doubt{Cause: d.Cause, Message: d.Message})
	}
	return messages
}

// warnings says what an answer that uses some nodes leaves out.
func (r *Request) warnings(used []*model.Node) (warnings []string) {
	f := r.fleet
	if f.Len() == 0 {
		warnings = append(warnings, "the fleet has no nodes")
	}
	if f.Lost != "" {
		warnings = append(warnings, f.Lost)
	}
	for _, pod := range r.allPods {
		if rules := pod.Spec.GetUnevaluatedRules(); len(rules) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: not evaluated: %s", pod.Name, strings.Join(rules, "; ")))
		}
		if r.alignment.SingleNUMA && !pod.Shape.WholeCPUs() {
			warnings = append(warnings, pod.Name+": only whole CPUs of a Guaranteed pod can be kept on one NUMA node; its CPUs are shared")
		}
	}
	var notes []string
	nodes := map[string][]string{}
	for _, node := range used {
		for _, note := range caveatsOf(node) {
			if nodes[note] == nil {
				notes = append(notes, note)
			}
			nodes[note] = append(nodes[note], node.Name)
		}
	}
	for _, note := range notes {
		names := strings.Join(nodes[note][:min(len(nodes[note]), namedNodes)], ", ")
		if more := len(nodes[note]) - namedNodes; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		warnings = append(warnings, names+": "+note)
	}
	return warnings
}

func caveatsOf(node *model.Node) (notes []string) {
	switch {
	case node.Sample:
		notes = append(notes, "sample data, which describes no real machine")
	case node.Setting.NoKubelet:
	case node.Kubelet == nil:
		notes = append(notes, "judged on node totals alone, since no exporter describes the kubelet, which may still refuse the pod")
		if len(node.Pods) == 0 && !node.Watched {
			notes = append(notes, "no pod is known there, so the node is taken to be empty")
		}
	case node.Approximate:
		notes = append(notes, "judged on a NodeResourceTopology, which does not tell the kubelet's options, so it may still refuse the pod")
	case !node.ObjectKnown:
		notes = append(notes, "no Node object is known, so taints, cordons and readiness are not checked")
	}
	if node.MayHaveEnded > 0 {
		notes = append(notes, "a kubelet before 1.34 also lists pods that have ended, and no cgroup or Pod object shows which of its pods live")
	}
	if caveat := kubelet.Caveat(node.KubeletVersion); caveat != "" && node.Kubelet != nil {
		notes = append(notes, caveat)
	}
	return notes
}

// explanation walks through one node's decision on the first pod.
func (r *Request) explanation() []string {
	s := r.newCandidate(r.explain, r.fleet.Get(r.explain))
	pod := r.allPods[0]
	var steps []string
	if s.Node != nil && s.Node.Kubelet != nil {
		steps = append(steps, s.Node.Kubelet.Describe())
	}
	d := s.filter(pod, r.newClusterResources(), kubelet.Options{Explain: true})
	d.Doubt(pod.unevaluated...)
	for _, g := range d.Allocations {
		if g.Want != nil {
			steps = append(steps, fmt.Sprintf("For %s it takes %s %s.", strings.TrimPrefix(pod.Label(g.Want), amount.ClassPrefix), g.Item.Resource, g.Item.ID))
		}
	}
	steps = append(steps, d.Steps...)
	for _, doubt := range d.Doubts {
		steps = append(steps, "In doubt: "+doubt.Message+".")
	}
	if d.Verdict == noFit {
		refusal := d.Refusals[0]
		by := "Refused"
		if refusal.Reason != "" {
			by += " with " + refusal.Reason
		}
		steps = append(steps, by+": "+refusal.Message("this node")+".")
	}
	return append(steps, fmt.Sprintf("Verdict for %s on %s: %s.", pod.Name, s.Name, strings.TrimPrefix(d.Verdict.String(), "VERDICT_")))
}
