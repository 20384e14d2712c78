package model

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// addHeldPods returns the bound pods, and one for each promise that none of
// them, and no listed pod, has taken up.
func (f *Facts) addHeldPods(s Sources, listed []*Pod) []*Pod {
	pods := slices.Clip(s.BoundPods)
	if len(s.Places) == 0 {
		return pods
	}
	f.Takers = make([]*Pod, len(s.Places))
	type use struct {
		plan *Plan
		uid  string
	}
	spent := map[use]bool{}
	for _, p := range s.Places {
		spent[use{p.Plan, p.DoneBy}] = true
	}
	// A pod that is being bound is added first, since it may take up another hold's promise.
	for _, pass := range []func(member, pod *Pod) bool{
		func(member, _ *Pod) bool { return member.UID != "" },
		func(member, pod *Pod) bool {
			return member.UID == "" && pod.Shape != nil && member.Shape.Like(pod.Shape)
		},
		func(member, _ *Pod) bool { return member.UID == "" },
	} {
		candidates := slices.Concat(pods, listed)
		for i, p := range s.Places {
			member := p.Member().Pod
			if p.DoneBy != "" || f.Takers[i] != nil {
				continue
			}
			if at := slices.IndexFunc(candidates, func(pod *Pod) bool {
				return pass(member, pod) && !spent[use{p.Plan, pod.Identity()}] && p.Suits(p.Index, pod)
			}); at >= 0 {
				f.Takers[i] = candidates[at]
				spent[use{p.Plan, candidates[at].Identity()}] = true
			} else if member.UID != "" && !slices.Contains(pods, member) {
				pods = append(pods, member)
			}
		}
	}
	for i, p := range s.Places {
		if member := p.Member().Pod; p.DoneBy == "" && f.Takers[i] == nil && member.UID == "" {
			pods = append(pods, member)
		}
	}
	return pods
}

// Identity returns the UID or, where that is unknown, the name.
func (p *Pod) Identity() string {
	if p.UID == "" {
		return p.Name
	}
	return p.UID
}

// AccountsFor reports whether a pod that has taken up a promise needs it no more:
// it has ended, the report has it whole, or the node has no exporter to wait for.
func (n *Node) AccountsFor(pod *Pod) bool {
	if pod.Held || pod.HasEnded() || n.Kubelet == nil || n.Approximate {
		return !pod.Held
	}
	at := slices.IndexFunc(n.Report.pods, pod.Is)
	return at >= 0 && !n.Report.pods[at].Pending && (pod.Shape == nil || !pod.Pending || !n.Kubelet.Owes(pod.Shape, n.Report.pods[at].served))
}

// HasHeldPods reports whether a caller's hold keeps room on the node that the scheduler knows nothing of.
func (n *Node) HasHeldPods() bool {
	return len(n.Places) > 0 && slices.ContainsFunc(n.Pods, func(p *Pod) bool { return p.Held && p.UID == "" })
}

// KeptDevice is a device of a hold or of a grant that still counts.
type KeptDevice struct {
	HeldDevice
	// promise is zero for a grant's device.
	promise   Place
	namespace string
	// taker is the name of the pod that it is for, once that is known.
	taker string
}

// keptDevices returns what a node's promises and grants keep of its own devices, and of those that several nodes reach.
func (f *Facts) keptDevices(s Sources) (own, far []KeptDevice) {
	add := func(k KeptDevice) {
		moved := k.mayHaveMoved(f.unreserved)
		if k.Scope == "" || moved {
			own = append(own, k)
		}
		if k.Scope != "" || moved {
			far = append(far, k)
		}
	}
	for _, g := range s.Grants {
		namespace, _, _ := strings.Cut(g.Pod.Name, "/")
		for _, d := range g.Devices {
			add(KeptDevice{HeldDevice: d, namespace: namespace, taker: g.Pod.Name})
		}
	}
	for i, p := range s.Places {
		if p.DoneBy != "" {
			continue
		}
		grant := s.Grant(p.Key())
		for _, d := range p.Member().Devices {
			if grant != nil && slices.ContainsFunc(grant.Devices, d.isSameDevice) {
				continue
			}
			k := KeptDevice{HeldDevice: d, promise: p, namespace: p.Member().Namespace}
			if f.Takers[i] != nil {
				k.taker = f.Takers[i].Name
			}
			add(k)
		}
	}
	return own, far
}

func (d HeldDevice) isSameDevice(other HeldDevice) bool {
	return d.Resource == other.Resource && d.Pool == other.Pool && d.ID == other.ID
}

// TakeKept takes the devices of holds and grants out of a stock, which it changes.
// Where a device has gone to another, one like it is kept in its place.
func TakeKept(stock class.Inventory, devices []KeptDevice) {
	if len(devices) == 0 {
		return
	}
	type name struct{ resource, pool, id string }
	places := make(map[name]int, len(stock))
	claimed := map[string]bool{}
	for i, it := range stock {
		places[name{it.Resource, it.Pool, it.ID}] = i
		for _, h := range it.Holdings {
			for _, pod := range h.Pods {
				claimed[pod] = claimed[pod] || it.Origin == class.DRA
			}
		}
	}
	var declared []KeptDevice
	for _, d := range devices {
		at, known := places[name{d.Resource, d.Pool, d.ID}]
		if !known || stock[at].Origin == class.Declared {
			declared = append(declared, d)
			continue
		}
		if stock[at].Origin == class.Plugin || claimed[d.taker] {
			continue
		}
		it := &stock[at]
		if len(d.Capacity) != len(it.Capacities) {
			d.Use = class.Use{Units: 1}
			for _, c := range it.Capacities {
				d.Capacity = append(d.Capacity, c.Total)
			}
		}
		if !it.Fits(it.Used, d.Use) {
			if other := slices.IndexFunc(stock, func(other class.Item) bool {
				return other.Resource == it.Resource && other.Membership == it.Membership && other.Rules == it.Rules &&
					other.Status == class.Ready && other.Fits(other.Used, d.Use)
			}); other >= 0 {
				it = &stock[other]
			}
		}
		it.TakeNumbers(d.Use, d.Numbers)
		it.Holdings = append(slices.Clip(it.Holdings), class.Holding{Namespace: d.namespace, Use: d.Use, Held: true})
	}
	keepDeclared(stock, declared)
}

// markDue counts devices of plugins as promised to the pods that the report
// lacks, those that were chosen for a class before others.
func (c *podCounter) markDue(stock class.Inventory, chosen []KeptDevice) {
	due := map[string]int64{}
	for _, a := range c.arrivals {
		for _, ask := range a.Pod.Requests() {
			if !a.MayNotStay && strings.Contains(ask.Resource, "/") {
				due[ask.Resource] += ask.Amount
			}
		}
	}
	for _, wasChosen := range []bool{true, false} {
		for i := 0; i < len(stock) && len(due) > 0; i++ {
			it := &stock[i]
			if it.Origin != class.Plugin || it.Opaque || it.Status != class.Ready ||
				wasChosen && !slices.ContainsFunc(chosen, func(d KeptDevice) bool { return d.Resource == it.Resource && d.ID == it.ID }) {
				continue
			}
			units := max(0, min(due[it.Resource], it.Units-it.Used.Units-it.Due))
			it.Due = it.Due + units
			due[it.Resource] = due[it.Resource] - units
		}
	}
}

// KeptFor reports whether the device is kept for a place that passes a test. A grant's device is kept for no place.
func (k KeptDevice) KeptFor(test func(Place) bool) bool {
	return k.promise.Plan != nil && test(k.promise)
}

// MultiNodeKeptWithoutNode returns the multi-node devices that holds and grants keep on a node that has left the fleet.
// A hold outlives its node, and may still be renewed or taken up.
func (s Sources) MultiNodeKeptWithoutNode() []KeptDevice {
	facts := &Facts{Takers: make([]*Pod, len(s.Places))}
	_, multiNode := facts.keptDevices(s)
	return multiNode
}
