package kubelet

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Total is one resource over a whole node.
type Total struct {
	Resource    string
	Allocatable int64
	// What pods have requested lies between Least and Most. Most is above
	// Allocatable when there is no telling.
	Least, Most int64
	// Leaving is the part of both that terminating pods request.
	Leaving int64
}

// Totals is a node's resources, without the ones that it lacks. It is nil
// when allocatable is unknown.
type Totals []Total

// NewTotals pairs allocatable with the bounds on what is requested of it.
func NewTotals(allocatable, least, most, leaving amount.Map) (totals Totals) {
	for _, name := range slices.SortedFunc(maps.Keys(allocatable), inKubeletOrder) {
		totals = append(totals, Total{name, allocatable[name], least[name], most[name], leaving[name]})
	}
	return totals
}

// Find returns a resource's total, and whether the node lists the resource.
func (t Totals) Find(resource string) (Total, bool) {
	for _, total := range t {
		if total.Resource == resource {
			return total, true
		}
	}
	return Total{Resource: resource}, false
}

// With returns the totals once a pod has been admitted.
func (t Totals) With(p *Pod) Totals {
	t = slices.Clone(t)
	for i := range t {
		for _, ask := range p.requests {
			if ask.Resource == t[i].Resource {
				t[i].Least += ask.Amount
				t[i].Most += ask.Amount
			}
		}
	}
	return t
}

// Cover reports whether CheckTotals would find nothing, and is quicker.
func (t Totals) Cover(p *Pod) bool {
	for _, ask := range p.requests {
		if total, _ := t.Find(ask.Resource); ask.Amount > total.Allocatable-total.Most {
			return false
		}
	}
	return true
}

// Copies returns for how many pods that ask alike CheckTotals would find
// nothing, and past how many it is sure to refuse. n may be nil.
func (t Totals) Copies(asks []Request, n *Node, limit int) (covered, bound int) {
	covered = limit
	bound = limit
	for _, ask := range asks {
		if bound == 0 {
			break
		}
		total, listed := t.Find(ask.Resource)
		// Most asks are far from binding, and to multiply is quicker than to divide.
		if ask.Amount*int64(bound) <= total.Allocatable-total.Most || ask.Amount == 0 {
			continue
		}
		covered = min(covered, int(max(0, total.Allocatable-total.Most)/ask.Amount))
		if len(t) > 0 && (listed || ask.Resource != amount.Storage) && (n == nil || !n.Offers(ask.Resource)) {
			bound = min(bound, int(max(0, total.Allocatable-total.Least+total.Leaving)/ask.Amount))
		}
	}
	return min(covered, bound), bound
}

// CheckTotals compares a pod's requests with what is left, given the resource managers' decision.
func (o PossibleStates) CheckTotals(p *Pod, d Decision, bound bool) (refusals []Refusal, doubts []Doubt) {
	granted := d.Grants != nil && o.node != nil
	const unknown = headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN
	if o.Totals == nil {
		return nil, []Doubt{doubt(unknown, "the node's allocatable resources are unknown")}
	}
	for _, ask := range p.requests {
		total, listed := o.Totals.Find(ask.Resource)
		fromPlugin := granted && o.node.pool(ask.Resource) >= 0
		switch {
		case !listed && ask.Resource == amount.Storage:
			doubts = append(doubts, doubt(unknown, "the node's allocatable %s is unknown", amount.Storage))
		case ask.Amount <= total.Allocatable-total.Most:
		case fromPlugin && bound: // The kubelet has the devices, and counts no further.
		case ask.Amount > total.Allocatable-total.Least && ask.Amount <= total.Allocatable-total.Least+total.Leaving:
			doubts = append(doubts, doubt(inFlight, "%s is left only once terminating pods have gone", amount.Phrase(ask.Resource, ask.Amount)))
		case fromPlugin:
			doubts = append(doubts, doubt(headroomv1.DoubtCause_DOUBT_CAUSE_SCHEDULER_DISAGREES,
				"the kubelet has %s free, but the scheduler counts %d requested of %d, unhealthy ones in use among them",
				amount.Phrase(ask.Resource, ask.Amount), total.Most, total.Allocatable))
		case ask.Amount <= total.Allocatable-total.Least:
			doubts = append(doubts, doubt(unknown, "what the node's pods request is not known closely enough to tell if %s is left",
				amount.Phrase(ask.Resource, ask.Amount)))
		default:
			refusals = append(refusals, o.shortOf(ask, total, listed && granted))
			if slices.Contains(checkedFirst, refusals[0].Resource) {
				return refusals, nil // Only the other resources are checked in no set order.
			}
		}
	}
	return refusals, doubts
}

func (o PossibleStates) shortOf(ask Request, total Total, plainScalar bool) Refusal {
	r := Refusal{
		Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_NODE_TOTALS,
		Text:      "in all",
		Resource:  ask.Resource,
		Need:      ask.Amount,
		Have:      max(0, total.Allocatable-total.Least),
		Permanent: ask.Amount > total.Allocatable,
	}
	// The kubelet leaves a resource that it has never heard of to the scheduler,
	// and fails a device plugin's with another reason.
	builtIn := amount.IsMemory(ask.Resource) || slices.Contains(checkedFirst, ask.Resource)
	if !o.NoKubelet && (builtIn || plainScalar) {
		r.Reason = reasonOutOf + ask.Resource
	}
	return r
}
