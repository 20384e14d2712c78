package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Total is the allocatable and requested amount of one resource on a whole node.
type Total struct {
	Resource    string
	Allocatable int64
	// Least and Most bound the amount that pods have requested. Most is above Allocatable when no upper bound is
	// known.
	Least, Most int64
	// Leaving is the part of Least and of Most that terminating pods request.
	Leaving int64
}

// Totals lists the resources that a node has. It is nil when the node's allocatable resources are unknown.
type Totals []Total

// NewTotals returns the totals of a node without pods.
func NewTotals(allocatable amount.Map) Totals {
	totals := slices.Grow(Totals(nil), len(allocatable))
	for resource, quantity := range allocatable {
		totals = append(totals, Total{Resource: resource, Allocatable: quantity})
	}
	slices.SortFunc(totals, func(a, b Total) int { return inKubeletOrder(a.Resource, b.Resource) })
	return totals
}

// Add counts a pod in place. The pod requests up to slack more than its requests. leaving is set if the pod is terminating.
func (t Totals) Add(requests, slack []Request, leaving bool) {
	for i := range t {
		total := &t[i]
		requested := AmountOf(total.Resource, requests)
		total.Least += requested
		total.Most = min(amount.Max, total.Most+requested+AmountOf(total.Resource, slack))
		if leaving {
			total.Leaving += requested
		}
	}
}

// AmountOf returns how much of a resource some requests ask for.
func AmountOf(resource string, requests []Request) (sum int64) {
	for _, request := range requests {
		if request.Resource == resource {
			sum += request.Amount
		}
	}
	return sum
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
func (t Totals) With(pod *Pod) Totals {
	t = slices.Clone(t)
	for i := range t {
		for _, request := range pod.requests {
			if request.Resource == t[i].Resource {
				t[i].Least += request.Amount
				t[i].Most += request.Amount
			}
		}
	}
	return t
}

// Cover reports whether CheckTotals would find no refusal and no doubt. It is quicker than CheckTotals.
func (t Totals) Cover(pod *Pod) bool {
	for _, request := range pod.requests {
		total, _ := t.Find(request.Resource)
		if request.Amount > total.Allocatable-total.Most {
			return false
		}
	}
	return true
}

// Copies returns two counts of pods with the same requests, each at most limit. CheckTotals finds nothing wrong with
// up to covered pods, and is sure to refuse more than bound pods. n may be nil.
func (t Totals) Copies(requests []Request, n *Node, limit int) (covered, bound int) {
	covered = limit
	bound = limit
	for _, request := range requests {
		if bound == 0 {
			break
		}
		total, listed := t.Find(request.Resource)
		// Most requests are far from being the limit, and multiplying is quicker than dividing.
		if request.Amount*int64(bound) <= total.Allocatable-total.Most || request.Amount == 0 {
			continue
		}
		covered = min(covered, int(max(0, total.Allocatable-total.Most)/request.Amount))
		allocatableIsKnown := len(t) > 0 && (listed || request.Resource != amount.Storage)
		fromPlugin := n != nil && n.Offers(request.Resource)
		if allocatableIsKnown && !fromPlugin {
			bound = min(bound, int(max(0, total.Allocatable-total.Least+total.Leaving)/request.Amount))
		}
	}
	return min(covered, bound), bound
}

// CheckTotals compares a pod's requests with what is left, given the resource managers' decision.
func (ps PossibleStates) CheckTotals(pod *Pod, decision Decision, bound bool) (refusals []reason.Refusal, doubts []reason.Doubt) {
	if ps.Totals == nil {
		return nil, []reason.Doubt{reason.AllocatableUnknown{}}
	}
	granted := decision.Grants != nil && ps.node != nil
	for _, request := range pod.requests {
		total, listed := ps.Totals.Find(request.Resource)
		fromPlugin := granted && ps.node.Offers(request.Resource)
		leastFree := total.Allocatable - total.Most
		mostFree := total.Allocatable - total.Least
		switch {
		case !listed && request.Resource == amount.Storage:
			doubts = append(doubts, reason.AllocatableUnknown{Resource: amount.Storage})
		case request.Amount <= leastFree:
			// The request certainly fits.
		case fromPlugin && bound:
			// The kubelet has granted the devices, and no scheduler counts them for a bound pod.
		case request.Amount > mostFree && request.Amount <= mostFree+total.Leaving:
			doubts = append(doubts, reason.WaitsForTerminatingPods{Need: reason.Amount(request)})
		case fromPlugin:
			doubts = append(doubts, reason.SchedulerCountsMore{
				Need:        reason.Amount(request),
				Requested:   total.Most,
				Allocatable: total.Allocatable,
			})
		case request.Amount <= mostFree:
			doubts = append(doubts, reason.RequestsInexact{Need: reason.Amount(request)})
		default:
			refusals = append(refusals, ps.shortOf(request, total, listed && granted))
			// The kubelet checks the other resources in no set order, so it could name any of those.
			if slices.Contains(checkedFirst, refusals[0].Resource) {
				return refusals, nil
			}
		}
	}
	return refusals, doubts
}

// shortOf returns the refusal for a request that exceeds what is left of a total. plainScalar is set for a resource
// that the kubelet checks by its total alone.
func (ps PossibleStates) shortOf(request Request, total Total, plainScalar bool) reason.Refusal {
	r := reason.Refusal{
		Cause:     reason.TotalTooSmall{},
		Resource:  request.Resource,
		Need:      request.Amount,
		Have:      max(0, total.Allocatable-total.Least),
		Permanent: request.Amount > total.Allocatable,
	}
	// The kubelet leaves a resource that it does not know to the scheduler, and refuses a device plugin's resource
	// with another reason.
	builtIn := amount.IsMemory(request.Resource) || slices.Contains(checkedFirst, request.Resource)
	if !ps.NoKubelet && (builtIn || plainScalar) {
		r.KubeletReason = reasonOutOf + request.Resource
	}
	return r
}
