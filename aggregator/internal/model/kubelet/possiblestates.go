package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Setting is everything that affects admission apart from the state of the resource managers.
type Setting struct {
	Totals Totals
	// KubeletVersion is empty when unknown.
	KubeletVersion string
	NoKubelet      bool
	// StateDoubts lists the reasons why the resource managers may no longer be as the snapshot shows them.
	StateDoubts []reason.Doubt
	// MPSResources lists the resources whose devices NVIDIA's plugin shares, or may share, by MPS.
	MPSResources []string
	// SingleSlotResource, unless empty, is a resource whose device plugin refuses a container that asks for several slots.
	SingleSlotResource string
}

// Alignment is the alignment that a request demands in addition to the node's policy.
type Alignment struct{ SingleNUMA, PCIeRoot bool }

// PossibleStates is every state that a node may be in. It is immutable.
type PossibleStates struct {
	Setting
	node      *Node
	alignment Alignment
	pools     []device.Pool
	byRoot    bool
	states    []managerState
	// includesPending is set once states holds every state that the node's pending changes can lead to.
	includesPending bool
}

// NewPossibleStates returns the states that a node may be in now, for pods that demand an alignment. n is nil for a
// node of which only the totals are known.
func NewPossibleStates(n *Node, setting Setting, alignment Alignment) PossibleStates {
	ps := PossibleStates{Setting: setting, node: n, alignment: alignment}
	if n == nil {
		return ps
	}
	ps.pools = n.pools
	ps.byRoot = alignment.PCIeRoot
	if ps.byRoot {
		ps.pools = n.poolsByRoot()
	}
	start := managerState{cpus: n.initialCPUs, memory: n.initialMemory, devices: make([]device.State, len(ps.pools))}
	for i, pool := range ps.pools {
		start.devices[i] = make(device.State, len(pool.Kinds))
	}
	if n.pending != nil {
		ps.startPendingChanges(&start)
	}
	for _, assumptions := range n.possibleAssumptions(parseVersion(setting.KubeletVersion)) {
		start.assumptions = assumptions
		ps.states = append(ps.states, start)
	}
	return ps
}

// TotalsOnly returns only the part of a node that CheckTotals and scores read. No pod can be admitted to the result.
func TotalsOnly(n *Node, setting Setting) PossibleStates {
	return PossibleStates{Setting: setting, node: n}
}

// Options adjusts one call of Admit.
type Options struct {
	// MorePodsFollow asks for a Decision.Next that more pods can be admitted to.
	MorePodsFollow bool
	// Bound says that the pod names its node, so no scheduler sees it.
	Bound bool
	// Explain asks for Decision.Steps.
	Explain bool
	// IgnoreTotals leaves the totals out, so that the answer holds for every node
	// with the same Signature, once CheckTotals agrees.
	IgnoreTotals bool
}

// Admit predicts the kubelet's decision on a pod. As in the kubelet, the resource managers run before the totals are
// checked, so the managers' refusal is returned when both would fail.
func (ps PossibleStates) Admit(pod *Pod, opts Options) Decision {
	if ps.SingleSlotResource != "" && pod.asksForSeveral(ps.SingleSlotResource) {
		return noFit([]reason.Refusal{severalSlotsRefusal(ps.SingleSlotResource)}, nil)
	}
	decision := ps.runManagers(pod, opts)
	if decision.Verdict == reason.NoFit {
		return ps.finishRefusal(pod, opts, decision)
	}

	var refusals []reason.Refusal
	var doubts []reason.Doubt
	if !opts.IgnoreTotals {
		refusals, doubts = ps.CheckTotals(pod, decision, opts.Bound)
	}
	if opts.Explain {
		decision.Steps = append(decision.Steps, ps.explainTotals(pod)...)
	}
	if len(refusals) > 0 {
		return noFit(append(refusals, decision.Refusals...), decision.Steps)
	}
	decision.Doubts = append(decision.Doubts, doubts...)
	decision.Doubts = append(decision.Doubts, ps.mpsDoubts(pod)...)
	if ps.NoKubelet {
		decision.Doubts = append(decision.Doubts, reason.HostWithoutKubelet{})
	}
	decision.Verdict = reason.Fits
	if len(decision.Doubts) > 0 {
		decision.Verdict = reason.MayFail
	}
	decision.Next.Totals = ps.Totals.With(pod)
	return decision
}

// finishRefusal marks the resource managers' refusals as permanent if the node is too small. If the kubelet would
// refuse the pod even without the demanded alignment, finishRefusal returns that decision instead.
func (ps PossibleStates) finishRefusal(pod *Pod, opts Options, refused Decision) Decision {
	if ps.alignment != (Alignment{}) {
		ps.alignment = Alignment{}
		unaligned := ps.Admit(pod, opts)
		if unaligned.Verdict == reason.NoFit {
			return unaligned
		}
	}
	for i := range refused.Refusals {
		refused.Refusals[i].Permanent = ps.tooSmallFor(pod)
	}
	return refused
}

// Alignment returns the alignment that is demanded of the node.
func (ps PossibleStates) Alignment() Alignment { return ps.alignment }

// tooSmallFor reports whether the pod requests more of some resource than the empty node has.
func (ps PossibleStates) tooSmallFor(pod *Pod) bool {
	return slices.ContainsFunc(pod.requests, func(request Request) bool {
		total, listed := ps.Totals.Find(request.Resource)
		return listed && request.Amount > total.Allocatable
	})
}

// runManagers runs a pod through the resource managers. It sets the decision's verdict only when that is NO_FIT.
func (ps PossibleStates) runManagers(pod *Pod, opts Options) Decision {
	switch {
	case ps.node == nil && ps.alignment != (Alignment{}):
		return ps.unpredictable(reason.NoKubeletState{})
	case ps.node == nil || !pod.Managed():
		decision := Decision{Next: ps, Grants: make([]Grant, len(pod.containers))}
		for i, c := range pod.containers {
			decision.Grants[i] = Grant{Container: c.Name, Span: 1}
		}
		return decision
	}
	doubts := ps.node.doubtsFor(pod, MinorVersion(ps.KubeletVersion))
	if len(doubts) == 0 && ps.node.Grants(pod) {
		doubts = ps.StateDoubts
	}
	if len(doubts) > 0 {
		return ps.unpredictable(doubts...)
	}
	switch {
	case !ps.node.HasPendingChanges():
		return newAdmission(ps, pod, opts).run()
	case ps.node.Grants(pod):
		return ps.admitWithPendingChanges(pod, opts)
	}
	// The pod is granted nothing, so every state gives the same result.
	one := ps
	one.states = ps.states[:1]
	decision := newAdmission(one, pod, Options{Explain: opts.Explain}).run()
	decision.Next = ps
	return decision
}

// unpredictable returns the decision for a node whose resource managers cannot be predicted. The doubts then hold for
// every later pod too.
func (ps PossibleStates) unpredictable(doubts ...reason.Doubt) Decision {
	ps.StateDoubts = doubts
	return Decision{Doubts: slices.Clone(doubts), Next: ps}
}
