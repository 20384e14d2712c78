package advisor

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// namedNodes is how many nodes a rejection or a warning names.
const namedNodes = 5

func doubts(list []admission.Doubt) (messages []*headroomv1.Doubt) {
	for _, d := range list {
		messages = append(messages, &headroomv1.Doubt{Cause: d.Cause, Message: d.Message})
	}
	return messages
}

// warnings says what an answer that uses some nodes leaves out.
func (r *Request) warnings(f *Fleet, used []site) (warnings []string) {
	if f.Len() == 0 {
		warnings = append(warnings, "the fleet has no nodes")
	}
	if f.Lost != "" {
		warnings = append(warnings, f.Lost)
	}
	for _, pod := range r.shapes {
		if rules := pod.Spec.GetUnevaluatedRules(); len(rules) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: not evaluated: %s", pod.Name, strings.Join(rules, "; ")))
		}
		if r.alignment.SingleNUMA && !pod.Shape.WholeCPUs() {
			warnings = append(warnings, pod.Name+": only whole CPUs of a Guaranteed pod can be kept on one NUMA node; its CPUs are shared")
		}
	}
	var notes []string
	nodes := map[string][]string{}
	for _, s := range used {
		for _, note := range s.caveats() {
			if nodes[note] == nil {
				notes = append(notes, note)
			}
			nodes[note] = append(nodes[note], s.name)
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

func (s site) caveats() (notes []string) {
	switch {
	case s.node.Sample:
		notes = append(notes, "sample data, which describes no real machine")
	case s.node.Setting.NoKubelet:
	case s.node.Model == nil:
		notes = append(notes, "judged on node totals alone, since no exporter describes the kubelet, which may still refuse the pod")
		if len(s.node.Residents) == 0 && !s.node.Watched {
			notes = append(notes, "no pod is known there, so the node is taken to be empty")
		}
	case s.node.Approximate:
		notes = append(notes, "judged on a NodeResourceTopology, which does not tell the kubelet's options, so it may still refuse the pod")
	case !s.node.ObjectKnown:
		notes = append(notes, "no Node object is known, so taints, cordons and readiness are not checked")
	}
	if s.node.MayHaveEnded > 0 {
		notes = append(notes, "a kubelet before 1.34 also lists pods that have ended, and no cgroup or Pod object shows which of its pods live")
	}
	if caveat := admission.Caveat(s.node.KubeletVersion); caveat != "" && s.node.Model != nil {
		notes = append(notes, caveat)
	}
	return notes
}

// explanation walks through one node's decision on the first pod.
func (r *Request) explanation(f *Fleet) []string {
	s, pod := newSeat(f.site(r.explain, f.Get(r.explain)), r.alignment), r.shapes[0]
	var steps []string
	if s.node != nil && s.node.Model != nil {
		steps = append(steps, s.node.Model.Describe())
	}
	d := s.decide(pod, r.newCommons(f.View), admission.Options{Explain: true})
	d.Doubt(pod.Unevaluated...)
	for _, g := range d.Given {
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
	return append(steps, fmt.Sprintf("Verdict for %s on %s: %s.", pod.Name, s.name, strings.TrimPrefix(d.Verdict.String(), "VERDICT_")))
}
