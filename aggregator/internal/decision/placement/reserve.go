package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Reserve is Advise, and also returns the members of a hold on the answer. There
// are none unless every pod has a place that is sure or, if allowed, one that may fail.
func Reserve(ctx context.Context, r *Request, allowMayFail bool) (*headroomv1.Advice, []model.Member, error) {
	p := newPlanner(r)
	if err := p.placeAll(ctx); err != nil {
		return nil, nil, err
	}
	if p.advice.GetVerdict() == noFit || p.advice.GetUnplaced() > 0 || len(p.assignments) == 0 {
		return p.finish(), nil, nil
	}
	members, named := p.members()
	if p.orderMatters {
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

// Doubtful reports whether advice has any doubt other than that a host runs no kubelet.
func Doubtful(advice *headroomv1.Advice) bool {
	return slices.ContainsFunc(advice.GetPlacements(), func(p *headroomv1.Placement) bool {
		return slices.ContainsFunc(p.GetDoubts(), func(d *headroomv1.Doubt) bool { return d.GetCause() != headroomv1.DoubtCause_DOUBT_CAUSE_NO_KUBELET })
	})
}

// members returns the hold's member for each placed pod. named is false if no devices could be named for a pod that asks for some.
func (p *planner) members() (members []model.Member, named bool) {
	type asked struct {
		pod *podInfo
		raw string
	}
	named = true
	pods := map[asked]*model.Pod{}
	rules := map[asked]*headroomv1.PodSpec{}
	for _, a := range p.assignments {
		key := asked{a.pod, fmt.Sprint(a.Raw)}
		if pods[key] == nil {
			pods[key] = workload.NewPod("", a.pod.Resolved(a.Raw))
			rules[key] = withNodeRules(a.pod.Resolved(a.Raw), a.pod.Spec)
		}
		own := *pods[key]
		namespace := a.pod.Spec.GetNamespace()
		own.Name = cmp.Or(namespace, "default") + "/" + a.podName
		own.Held = true
		m := model.Member{
			Node:      a.Name,
			Namespace: namespace,
			Name:      a.podName,
			Rank:      a.rank,
			ByName:    a.pod.Spec.GetNeedsKubelet(),
			Pod:       &own,
			Rules:     rules[key],
		}
		given := p.devicesOf(a)
		named = named && (len(a.pod.Requests) == 0 || given != nil || a.Raw != nil)
		for _, g := range given {
			if g.Want == nil {
				continue
			}
			device := heldDevice(g)
			if g.Item.Origin == class.Declared {
				device.Siblings = model.DeclaredSiblings(&g.Item, a.Node.Devices, p.fleet.MultiNodeDevices)
				device.InOtherPools = model.DeclaredInOtherPools(&g.Item, p.fleet.MultiNodeDevices)
			}
			m.Devices = append(m.Devices, device)
		}
		members = append(members, m)
	}
	return members, named
}

// withNodeRules copies into spec the fields of another spec that decide which nodes the pod may go to, and returns spec.
// These include the fields that say whether the pod may still be given tolerations.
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

func heldDevice(g nodefit.Allocation) model.HeldDevice {
	d := model.HeldDevice{
		Resource: g.Item.Resource,
		Pool:     g.Item.Pool,
		ID:       g.Item.ID,
		Use:      g.Use,
		Numbers:  g.Numbers,
		Variant:  model.Variant(g.Item.Device),
	}
	if g.Item.MultiNode {
		d.Scope = model.PoolScope(g.Item.Device)
	}
	return d
}

// doubtOrder doubts each pod that its kubelet may refuse when the node's pods
// come in another order than the request's, as those of a hold can.
func (p *planner) doubtOrder(members []model.Member) {
	type tried struct {
		node  string
		shape *kubelet.Pod
	}
	byNode := map[string][]*model.Pod{}
	sure := map[tried]bool{}
	for _, m := range members {
		byNode[m.Node] = append(byNode[m.Node], m.Pod)
	}
	for i, a := range p.assignments {
		own := members[i].Pod
		key := tried{a.Name, own.Shape}
		if _, known := sure[key]; !known {
			node := a.Node.WithPendingPods(slices.DeleteFunc(slices.Clone(byNode[a.Name]), func(other *model.Pod) bool { return other == own }))
			d := kubelet.NewPossibleStates(node.Kubelet, node.Setting, kubelet.Alignment{}).Admit(own.Shape, kubelet.Options{IgnoreTotals: true})
			sure[key] = node.Kubelet == nil || d.Verdict == fits
		}
		if !sure[key] && a.Verdict == fits {
			a.Doubt(kubelet.Doubt{Cause: inFlight, Message: "it depends on the order in which the hold's pods reach the kubelet"})
			p.lowerVerdict(mayFail)
			if g := slices.IndexFunc(p.advice.GetGangs(), func(g *headroomv1.GangAdvice) bool { return g.GetName() == a.gang }); g >= 0 {
				p.advice.Gangs[g].Verdict = mayFail
			}
		}
	}
	p.orderMatters = false
}
