package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Reserve is Advise, and also returns the members of a hold on the answer. There
// are none unless every pod has a place that is sure or, if allowed, one that may fail.
func Reserve(ctx context.Context, r *Request, allowMayFail bool) (*Advice, []model.Member, error) {
	var queues []*QueueAdvice
	if r.queues != nil {
		queued, settled, err := adviseQueued(ctx, r)
		if err != nil {
			return nil, nil, err
		}
		queues = queued.Queues
		r = settled
	}
	p := newPlanner(r)
	p.forHold = true
	p, err := p.placeAll(ctx)
	if err != nil {
		return nil, nil, err
	}
	p.advice.Queues = queues
	if !p.advice.AllPlaced() || len(p.assignments) == 0 {
		return p.finish(), nil, nil
	}
	members := p.members()
	if p.orderMatters {
		p.doubtOrder(members)
	}
	advice := p.finish()
	if slices.ContainsFunc(advice.Placements, lacksNamedDevices) {
		advice.Warnings = append(advice.Warnings, reason.DevicesNotNamed{})
		return advice, nil, nil
	}
	if !allowMayFail && advice.Doubtful() {
		return advice, nil, nil
	}
	return advice, members, nil
}

// MayConflictAcrossNodes reports whether a hold on the request could conflict with one that is taken at the same time on other nodes.
// Any pod with labels could be selected by the other hold's anti-affinity or spread constraint.
func (r *Request) MayConflictAcrossNodes() bool {
	return slices.ContainsFunc(r.allPods, func(pod *podInfo) bool {
		spec := pod.Spec
		return len(spec.Labels)+len(pod.Pod.AffinityTerms)+len(spec.Volumes) > 0 || r.prefilter(pod).filters.HasGates()
	})
}

// lacksNamedDevices reports whether a pod asks for devices by class or claim, and none could be chosen.
func lacksNamedDevices(p *Placement) bool {
	return len(p.Pod.Requests) > 0 && p.Allocations == nil && p.Raw == nil
}

// members returns the hold's member for each placed pod.
func (p *planner) members() []model.Member {
	// The replicas that ask the same of device plugins share one pod and one spec.
	type variant struct {
		pod *workload.PodSet
		raw string
	}
	pods := map[variant]*model.Pod{}
	specs := map[variant]*model.PodSpec{}
	var members []model.Member
	for _, a := range p.assignments {
		key := variant{pod: a.pod.PodSet, raw: fmt.Sprint(a.Raw)}
		if pods[key] == nil {
			resolved := a.pod.Resolved(a.Raw)
			pods[key] = workload.NewPod("", resolved)
			specs[key] = withNodeRules(*resolved, a.pod.Spec)
			_ = pods[key].SetRules(specs[key]) // The request's own copy of these rules has been read.
		}
		pod := *pods[key]
		pod.Name = cmp.Or(a.pod.Spec.Namespace, corev1.NamespaceDefault) + "/" + a.podName
		pod.Held = true
		members = append(members, model.Member{
			Node:      a.Name,
			Namespace: a.pod.Spec.Namespace,
			Name:      a.podName,
			Rank:      a.rank,
			ByName:    a.pod.Spec.NeedsKubelet,
			Pod:       &pod,
			Rules:     specs[key],
			Devices:   p.heldDevices(a),
		})
	}
	return members
}

// withNodeRules returns a spec with the fields of another spec that decide which nodes the pod may go to.
// These include the fields that say whether the pod may still be given tolerations, and those that other pods' rules and quotas read.
func withNodeRules(spec model.PodSpec, from *model.PodSpec) *model.PodSpec {
	spec.NodeName = from.NodeName
	spec.NodeSelector = from.NodeSelector
	spec.NodeAffinity = from.NodeAffinity
	spec.Tolerations = from.Tolerations
	spec.GetsTolerations = from.GetsTolerations
	spec.Created = from.Created
	spec.EveryNode = from.EveryNode
	spec.Namespace = from.Namespace
	spec.Labels = from.Labels
	spec.UnknownLabels = from.UnknownLabels
	spec.Affinity = from.Affinity
	spec.AntiAffinity = from.AntiAffinity
	spec.Volumes = from.Volumes
	spec.PriorityClass = from.PriorityClass
	spec.Priority = from.Priority
	spec.Queue = from.Queue
	spec.HasDeadline = from.HasDeadline
	spec.RequiredFeatures = from.RequiredFeatures
	return &spec
}

// heldDevices returns the devices that were chosen for a pod's classes and claims.
func (p *planner) heldDevices(a assignment) []model.HeldDevice {
	var devices []model.HeldDevice
	for _, allocation := range p.devicesOf(a) {
		if allocation.Choice == nil {
			continue
		}
		device := allocation.Held()
		if allocation.Item.Origin == class.Declared {
			device.Siblings = model.DeclaredSiblings(&allocation.Item, a.Node.Devices, p.fleet.MultiNodeDevices)
			device.InOtherPools = model.DeclaredInOtherPools(&allocation.Item, p.fleet.MultiNodeDevices)
		}
		devices = append(devices, device)
	}
	return devices
}

// doubtOrder doubts each pod that its kubelet may refuse when the node's pods
// come in another order than the request's, as those of a hold can.
func (p *planner) doubtOrder(members []model.Member) {
	type shapeOnNode struct {
		node  string
		shape *kubelet.Pod
	}
	podsByNode := map[string][]*model.Pod{}
	for _, member := range members {
		podsByNode[member.Node] = append(podsByNode[member.Node], member.Pod)
	}
	isSure := map[shapeOnNode]bool{}
	for i, a := range p.assignments {
		pod := members[i].Pod
		key := shapeOnNode{node: a.Name, shape: pod.Shape}
		if _, known := isSure[key]; !known {
			isSure[key] = fitsInAnyOrder(a.Node, pod, podsByNode[a.Name])
		}
		if isSure[key] || a.Verdict != reason.Fits {
			continue
		}
		a.Doubt(reason.DependsOnHoldOrder{})
		p.lowerVerdict(reason.MayFail)
		gang := slices.IndexFunc(p.advice.Gangs, func(g *GangAdvice) bool { return g.Name == a.gang })
		if gang >= 0 {
			p.advice.Gangs[gang].Verdict = reason.MayFail
		}
	}
	p.orderMatters = false
}

// fitsInAnyOrder reports whether a node's resource managers admit one of some pods, whichever of the others come first.
func fitsInAnyOrder(node *model.Node, pod *model.Pod, all []*model.Pod) bool {
	if node.Kubelet == nil {
		return true
	}
	others := slices.DeleteFunc(slices.Clone(all), func(other *model.Pod) bool { return other == pod })
	state := nodefit.New(node.WithPendingPods(others), kubelet.Alignment{})
	decision := state.Admit(&workload.PodSet{Shape: pod.Shape}, nil, kubelet.Options{IgnoreTotals: true})
	return decision.Verdict == reason.Fits
}
