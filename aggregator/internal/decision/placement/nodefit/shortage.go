package nodefit

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// shortageRefusal says why a problem has no solution.
func (a *attempt) shortageRefusal(p allot.Problem, solution allot.Solution) reason.Refusal {
	shortage := solution.Shortage
	if shortage.Request < 0 {
		return reason.Refusal{Cause: reason.ConstraintsUnmet{Constraints: constraintsOf(p.Requests)}}
	}
	request := &p.Requests[shortage.Request]
	var competing []string
	for _, other := range shortage.Competing {
		name := a.pod.RequestName(&p.Requests[other])
		if !slices.Contains(competing, name) {
			competing = append(competing, name)
		}
	}
	var cause reason.ClassTooSmall
	switch {
	case competing != nil:
		cause.Competing = reason.ListOf(competing...)
	case request.Capacity != nil:
		cause.ByCapacity = true
	case shortage.Need%class.One != 0:
		cause.InOnePiece = true
	}
	if solution.Failed != nil {
		cause.Failure = a.selectorFailure(solution.Failed, &p.Requests[solution.FailedRequest])
	}
	return reason.Refusal{
		Cause:     cause,
		Resource:  a.pod.Label(request),
		Need:      shortage.Need,
		Have:      shortage.Have,
		Permanent: !slices.ContainsFunc(p.Inventory, func(item class.Item) bool { return request.Match(&item) != class.No }),
	}
}

// constraintsOf returns each of the requests' constraints once.
func constraintsOf(requests []allot.DeviceRequest) reason.List[reason.DeviceConstraint] {
	var distinct []reason.DeviceConstraint
	for _, request := range requests {
		for _, constraint := range request.Constraints {
			named := reason.DeviceConstraint{Attribute: constraint.Name, Distinct: constraint.Distinct}
			if !slices.Contains(distinct, named) {
				distinct = append(distinct, named)
			}
		}
	}
	return reason.ListOf(distinct...)
}

// selectorFailure evaluates a request's selectors again on a device on which one has failed, to learn the error.
func (a *attempt) selectorFailure(item *class.Item, request *allot.DeviceRequest) reason.SelectorFailed {
	var err error
	if request.Class != nil {
		_, err = request.Class.Match(item.Device)
	}
	if err == nil {
		_, err = request.Selector.Match(item.Device)
	}
	return reason.SelectorFailed{Request: a.pod.RequestName(request), Resource: item.Resource, Error: fmt.Sprint(err)}
}
