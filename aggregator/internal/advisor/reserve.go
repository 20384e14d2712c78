package advisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/class"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Reserve is Advise, and also returns the members of a hold on the answer. There
// are none unless every pod has a place that is sure or, if allowed, one that may fail.
func Reserve(ctx context.Context, f Fleet, r *Request, allowMayFail bool) (*headroomv1.Advice, []fleet.Member, error) {
	p, err := makePlan(ctx, f, r)
	if err != nil {
		return nil, nil, err
	}
	if p.advice.GetVerdict() == noFit || p.advice.GetUnplaced() > 0 || len(p.accepted) == 0 {
		return p.finish(), nil, nil
	}
	members, named := p.members()
	if p.mixed {
		p.doubtOrder(members)
	}
	advice := p.finish()
	if !named {
		advice.Warnings = append(advice.Warnings, "not held: no devices could be named for some of the pods")
		return advice, nil, nil
	}
	if !allowMayFail && Doubtful(advice) {
		return advice, nil, nil
	}
	return advice, members, nil
}

// Doubtful reports whether advice may fail for more than that a host has no kubelet.
func Doubtful(advice *headroomv1.Advice) bool {
	return slices.ContainsFunc(advice.GetPlacements(), func(p *headroomv1.Placement) bool {
		return slices.ContainsFunc(p.GetDoubts(), func(d *headroomv1.Doubt) bool { return d.GetCause() != headroomv1.DoubtCause_DOUBT_CAUSE_NO_KUBELET })
	})
}

// members also reports whether every pod that asks for devices has some.
func (p *plan) members() (members []fleet.Member, named bool) {
	type asked struct {
		pod *workload.Pod
		raw string
	}
	named = true
	pods := map[asked]*fleet.Pod{}
	rules := map[asked]*headroomv1.PodSpec{}
	for _, a := range p.accepted {
		key := asked{a.pod, fmt.Sprint(a.Raw)}
		if pods[key] == nil {
			pods[key] = workload.Resident("", a.pod.Resolved(a.Raw))
			rules[key] = withNodeRules(a.pod.Resolved(a.Raw), a.pod.Spec)
		}
		own, namespace := *pods[key], a.pod.Spec.GetNamespace()
		own.Name, own.Held = cmp.Or(namespace, "default")+"/"+a.label, true
		m := fleet.Member{
			Node:      a.name,
			Namespace: namespace,
			Name:      a.label,
			Rank:      a.rank,
			ByName:    a.pod.Spec.GetNeedsKubelet(),
			Pod:       &own,
			Rules:     rules[key],
		}
		given := p.given(a)
		named = named && (len(a.pod.Requests) == 0 || given != nil || a.Raw != nil)
		for _, g := range given {
			if g.Want == nil {
				continue
			}
			device := heldDevice(g)
			if g.Item.Origin == class.Declared {
				device.Siblings = fleet.DeclaredSiblings(&g.Item, a.node.Stock, p.fleet.Far)
				device.InOtherPools = fleet.DeclaredInOtherPools(&g.Item, p.fleet.Far)
			}
			m.Devices = append(m.Devices, device)
		}
		members = append(members, m)
	}
	return members, named
}

// withNodeRules copies the node name, node selector, node affinity and tolerations of from into spec, and returns
// spec.
func withNodeRules(spec, from *headroomv1.PodSpec) *headroomv1.PodSpec {
	spec.NodeName = from.GetNodeName()
	spec.NodeSelector = from.GetNodeSelector()
	spec.NodeAffinity = from.GetNodeAffinity()
	spec.Tolerations = from.GetTolerations()
	spec.GetsTolerations = from.GetGetsTolerations()
	spec.Created = from.GetCreated()
	spec.EveryNode = from.GetEveryNode()
	return spec
}

func heldDevice(g supply.Given) fleet.HeldDevice {
	d := fleet.HeldDevice{
		Resource: g.Item.Resource,
		Pool:     g.Item.Pool,
		ID:       g.Item.ID,
		Use:      g.Use,
		Numbers:  g.Numbers,
		Variant:  fleet.Variant(g.Item.Device),
	}
	if g.Item.Far {
		d.Scope = fleet.PoolScope(g.Item.Device)
	}
	return d
}

// doubtOrder doubts each pod that its kubelet may refuse when the node's pods
// come in another order than the request's, as those of a hold can.
func (p *plan) doubtOrder(members []fleet.Member) {
	type tried struct {
		node  string
		shape *admission.Pod
	}
	byNode, sure := map[string][]*fleet.Pod{}, map[tried]bool{}
	for _, m := range members {
		byNode[m.Node] = append(byNode[m.Node], m.Pod)
	}
	for i, a := range p.accepted {
		own := members[i].Pod
		key := tried{a.name, own.Shape}
		if _, known := sure[key]; !known {
			node := a.node.Expecting(slices.DeleteFunc(slices.Clone(byNode[a.name]), func(other *fleet.Pod) bool { return other == own }))
			d := admission.NewOutlook(node.Model, node.Setting, admission.Alignment{}).Admit(own.Shape, admission.Options{AnyTotals: true})
			sure[key] = node.Model == nil || d.Verdict == fits
		}
		if !sure[key] && a.Verdict == fits {
			a.Doubt(admission.Doubt{Cause: inFlight, Message: "it depends on the order in which the hold's pods reach the kubelet"})
			p.lower(mayFail)
			if g := slices.IndexFunc(p.advice.GetGangs(), func(g *headroomv1.GangAdvice) bool { return g.GetName() == a.gang }); g >= 0 {
				p.advice.Gangs[g].Verdict = mayFail
			}
		}
	}
	p.mixed = false
}
