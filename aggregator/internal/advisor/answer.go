package advisor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// namedNodes is how many nodes a rejection or a warning names.
const namedNodes = 5

func (p *plan) placement(o *offer, pod *workload.Pod, replica int) *headroomv1.Placement {
	m := &headroomv1.Placement{
		Pod: pod.Name, Namespace: pod.Spec.GetNamespace(), Rank: int32(p.rank), Node: o.name,
		Verdict: o.Verdict, Basis: o.basis(), Doubts: doubts(o.Doubts), Varies: o.Varies, Sample: o.facts.Sample,
		Score: &headroomv1.Score{Alignment: o.alignment, Strategy: o.strategy, Parts: map[string]float64{}},
	}
	if pod.Count > 1 && !pod.Spec.GetEveryNode() {
		m.Pod = fmt.Sprintf("%s-%d", pod.Name, replica)
	}
	p.parts(o, pod, func(name string, score float64) { m.Score.Parts[name] = rounded(score) })
	for _, g := range o.Grants {
		m.Containers = append(m.Containers, containerPlacement(o.facts.Model, g))
	}
	return m
}

func containerPlacement(model *admission.Node, g admission.Grant) *headroomv1.ContainerPlacement {
	m := &headroomv1.ContainerPlacement{Name: g.Container}
	if model == nil {
		return m
	}
	m.Cpus, m.NumaNodes, m.NumaDistance = g.CPUs.String(), model.IDs(g.Nodes), model.Distances().Longest(g.Nodes)
	for _, r := range g.Memory {
		m.Memory = append(m.Memory, &headroomv1.MemoryBlock{Resource: r.Resource, Bytes: r.Bytes, NumaNodes: model.IDs(g.MemoryNodes)})
	}
	for _, granted := range g.Devices {
		for _, slot := range granted.Slots {
			m.Devices = append(m.Devices, &headroomv1.DeviceAllocation{
				Resource: granted.Resource, Id: slot.ID, Device: slot.Device, NumaNodes: model.IDs(slot.Nodes),
			})
		}
	}
	return m
}

func doubts(list []admission.Doubt) (messages []*headroomv1.Doubt) {
	for _, d := range list {
		messages = append(messages, &headroomv1.Doubt{Cause: d.Cause, Message: d.Message})
	}
	return messages
}

// rejections groups refusals that differ only in what the node has, the largest group first.
func rejections(refused []*offer) (messages []*headroomv1.Rejection) {
	type member struct {
		node string
		have int64
	}
	var kinds []admission.Refusal
	groups := map[admission.Refusal][]member{}
	for _, o := range refused {
		for _, r := range o.Refusals {
			m := member{o.name, r.Have}
			if r.Have, r.Permanent = 0, false; groups[r] == nil {
				kinds = append(kinds, r)
			}
			groups[r] = append(groups[r], m)
		}
	}
	for _, r := range kinds {
		members := groups[r]
		slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(b.have, a.have), cmp.Compare(a.node, b.node)) })
		r.Have = members[0].have
		m := &headroomv1.Rejection{
			Cause: r.Cause, KubeletReason: r.Reason, Resource: r.Resource, NodeCount: int32(len(members)), Message: r.Message("the best"),
		}
		if r.Resource != "" {
			m.Needed, m.Available = amount.Format(r.Resource, r.Need), amount.Format(r.Resource, r.Have)
		}
		for _, member := range members[:min(len(members), namedNodes)] {
			m.Nodes = append(m.Nodes, member.node)
		}
		messages = append(messages, m)
	}
	slices.SortStableFunc(messages, func(a, b *headroomv1.Rejection) int { return cmp.Compare(b.GetNodeCount(), a.GetNodeCount()) })
	return messages
}

// warnings says what an answer that uses some of the seats leaves out.
func (r *Request) warnings(seats, used []*seat) (warnings []string) {
	if len(seats) == 0 {
		warnings = append(warnings, "the fleet has no nodes")
	}
	for _, pod := range r.pods {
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

func (s *seat) caveats() (notes []string) {
	switch {
	case s.facts.Sample:
		notes = append(notes, "sample data, which describes no real machine")
	case s.outlook.NoKubelet:
	case s.facts.Model == nil:
		notes = append(notes, "judged on node totals alone, since no exporter describes the kubelet, which may still refuse the pod")
		if len(s.facts.Residents) == 0 {
			notes = append(notes, "no pod is known there, so the node is taken to be empty")
		}
	case !s.facts.ObjectKnown:
		notes = append(notes, "no Node object is known, so taints, cordons and readiness are not checked")
	}
	if caveat := admission.Caveat(s.facts.KubeletVersion); caveat != "" && s.facts.Model != nil {
		notes = append(notes, caveat)
	}
	return notes
}

// explanation walks through one node's decision on the first pod.
func (r *Request) explanation(f Fleet) []string {
	s, pod := r.seat(f, r.explain, f.Get(r.explain)), r.pods[0]
	var steps []string
	if s.node != nil && s.facts.Model != nil {
		steps = append(steps, s.facts.Model.Describe())
	}
	d := s.decide(pod, admission.Options{Explain: true})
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
