package kubelet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Setting is what bears on admission beside the state of the resource managers.
type Setting struct {
	Totals Totals
	// KubeletVersion is empty when unknown.
	KubeletVersion string
	NoKubelet      bool
	// StateDoubts is why the resource managers may no longer be as the snapshot has them.
	StateDoubts []Doubt
	// MPSResources lists the resources whose devices NVIDIA's plugin shares, or may share, by MPS.
	MPSResources []string
}

// Alignment is what a request demands beyond the node's policy.
type Alignment struct{ SingleNUMA, PCIeRoot bool }

// PossibleStates is every state that a node may be in. It is immutable.
type PossibleStates struct {
	Setting
	node      *Node
	alignment Alignment
	pools     []device.Pool
	byRoot    bool
	worlds    []world
	// charted is set once worlds has what the node's flux leads to.
	charted bool
}

// NewPossibleStates returns a node as it stands, for pods that demand an alignment.
// A nil node is one of which only the totals are known.
func NewPossibleStates(n *Node, setting Setting, alignment Alignment) PossibleStates {
	o := PossibleStates{Setting: setting, node: n, alignment: alignment}
	if n == nil {
		return o
	}
	o.pools = n.pools
	o.byRoot = alignment.PCIeRoot
	if o.byRoot {
		o.pools = n.poolsByRoot()
	}
	start := world{cpus: n.cpuStart, memory: n.memoryStart, devices: make([]device.State, len(o.pools))}
	for i, pool := range o.pools {
		start.devices[i] = make(device.State, len(pool.Kinds))
	}
	if n.pending != nil {
		o.startPendingChanges(&start)
	}
	for _, guess := range n.guesses(MinorVersion(setting.KubeletVersion)) {
		start.guess = guess
		o.worlds = append(o.worlds, start)
	}
	return o
}

// TotalsOnly returns a node as far as CheckTotals and scores read it. No pod can be admitted to it.
func TotalsOnly(n *Node, setting Setting) PossibleStates {
	return PossibleStates{Setting: setting, node: n}
}

// Options shape one admission.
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

// Admit decides on a pod. As in the kubelet, the resource managers come before
// the totals, so theirs is the refusal when both would fail.
func (o PossibleStates) Admit(p *Pod, opts Options) Decision {
	d := o.askManagers(p, opts)
	if d.Verdict == headroomv1.Verdict_VERDICT_NO_FIT {
		if o.alignment != (Alignment{}) {
			// What the kubelet itself would refuse comes before what was demanded of it.
			o.alignment = Alignment{}
			if plain := o.Admit(p, opts); plain.Verdict == d.Verdict {
				return plain
			}
		}
		for i := range d.Refusals {
			d.Refusals[i].Permanent = o.tooSmallFor(p)
		}
		return d
	}

	var refusals []Refusal
	var doubts []Doubt
	if !opts.IgnoreTotals {
		refusals, doubts = o.CheckTotals(p, d, opts.Bound)
	}
	if opts.Explain {
		d.Steps = append(d.Steps, o.describeTotals(p)...)
	}
	if len(refusals) > 0 {
		return Decision{Verdict: headroomv1.Verdict_VERDICT_NO_FIT, Refusals: append(refusals, d.Refusals...), Steps: d.Steps}
	}
	d.Doubts = append(d.Doubts, doubts...)
	d.Doubts = append(d.Doubts, o.mpsDoubts(p)...)
	if o.NoKubelet {
		d.Doubts = append(d.Doubts, doubt(headroomv1.DoubtCause_DOUBT_CAUSE_NO_KUBELET,
			"the host runs no kubelet, so nothing accounts for what its other work has been promised"))
	}
	d.Verdict = headroomv1.Verdict_VERDICT_FITS
	if len(d.Doubts) > 0 {
		d.Verdict = headroomv1.Verdict_VERDICT_MAY_FAIL
	}
	d.Next.Totals = o.Totals.With(p)
	return d
}

// Alignment returns what is demanded of the node.
func (o PossibleStates) Alignment() Alignment { return o.alignment }

func (o PossibleStates) tooSmallFor(p *Pod) bool {
	return slices.ContainsFunc(p.requests, func(ask Request) bool {
		total, listed := o.Totals.Find(ask.Resource)
		return listed && ask.Amount > total.Allocatable
	})
}

// askManagers sets the verdict only when it is NO_FIT.
func (o PossibleStates) askManagers(p *Pod, opts Options) Decision {
	switch {
	case o.node == nil && o.alignment != (Alignment{}):
		return o.blind(doubt(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN,
			"no kubelet's state is known for this node, so the demanded alignment cannot be checked"))
	case o.node == nil || !p.Managed():
		d := Decision{Next: o, Grants: make([]Grant, len(p.containers))}
		for i, c := range p.containers {
			d.Grants[i] = Grant{Container: c.Name, Span: 1}
		}
		return d
	}
	doubts := o.node.gapsFor(p, MinorVersion(o.KubeletVersion))
	if len(doubts) == 0 && o.node.Grants(p) {
		doubts = o.StateDoubts
	}
	if len(doubts) > 0 {
		return o.blind(doubts...)
	}
	switch {
	case !o.node.InFlight():
		return newTrial(o, p, opts).run()
	case o.node.Grants(p):
		return o.admitWithPendingChanges(p, opts)
	}
	// It takes nothing, so one world stands for all.
	one := o
	one.worlds = o.worlds[:1]
	d := newTrial(one, p, Options{Explain: opts.Explain}).run()
	d.Next = o
	return d
}

// blind is the decision when the managers cannot be predicted. Neither can
// they then for any later pod.
func (o PossibleStates) blind(doubts ...Doubt) Decision {
	o.StateDoubts = doubts
	return Decision{Doubts: slices.Clone(doubts), Next: o}
}

// MinorVersion returns 34 for "v1.34.3-eks", and 0 for a text that is not a version.
func MinorVersion(version string) int {
	rest, found := strings.CutPrefix(version, "v1.")
	if !found {
		return 0
	}
	minor, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]) // A failure leaves 0.
	return minor
}
