package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// maxLowerings is how often a nearest miss may lower a request. One request can be lowered to the node's amount, and
// again to a NUMA node's.
const maxLowerings = 8

// SmallerRequest is one container's lowered request for one resource.
type SmallerRequest struct {
	Container   string
	Resource    string
	Asked, Fits int64
}

// containerRequest names one container's request for one resource.
type containerRequest struct {
	container int
	resource  string
}

func (r containerRequest) of(pod *podInfo) int64 { return pod.Requested(r.container, r.resource) }

// requestsOf returns the requests of all of a pod's containers.
func requestsOf(pod *podInfo) []containerRequest {
	var requests []containerRequest
	for i := range pod.Containers {
		for _, name := range pod.Resources() {
			if pod.Requested(i, name) > 0 {
				requests = append(requests, containerRequest{container: i, resource: name})
			}
		}
	}
	return requests
}

// loweredRequests returns the requests in which a lowered pod differs from the pod that was asked for. lowered may be nil.
func loweredRequests(asked, lowered *podInfo) []containerRequest {
	if lowered == nil {
		return nil
	}
	return slices.DeleteFunc(requestsOf(asked), func(r containerRequest) bool { return r.of(lowered) == r.of(asked) })
}

// smallerRequests describes a lowered pod, which may be nil.
func smallerRequests(asked, lowered *podInfo) []SmallerRequest {
	var smaller []SmallerRequest
	for _, r := range loweredRequests(asked, lowered) {
		smaller = append(smaller, SmallerRequest{
			Container: asked.Containers[r.container].Name,
			Resource:  r.resource,
			Asked:     r.of(asked),
			Fits:      r.of(lowered),
		})
	}
	return smaller
}

// rulesRefuse reports whether a node refuses the pod by a rule on which no amount has any effect.
func (m *missSearch) rulesRefuse(node *candidateNode) bool {
	return m.pod.filters.Filter(node.NodeInfo).Refusal != nil || m.pod.filters.FilterCounted(node.NodeInfo).Refusal != nil
}

// lowerUntilFits lowers one request after another until the pod fits on the search's node. It returns nil if that does not help.
func (m *missSearch) lowerUntilFits() *podInfo {
	if m.rulesRefuse(m.refused.candidateNode) {
		return nil
	}
	pod := m.pod
	decision := m.refused.Decision
	for range maxLowerings {
		pod = m.lowerOneRequest(pod, decision.Refusals[0].Resource)
		if pod == nil {
			return nil
		}
		decision = m.try(m.refused.candidateNode, pod)
		if decision.Verdict != reason.NoFit {
			break
		}
	}
	if decision.Verdict != reason.Fits {
		return nil
	}
	return pod
}

// lowerOneRequest lowers one container's request for the resource that is short, or for any resource
// if none is named, just until the pod fits or lacks something else. It returns nil if it cannot.
func (m *missSearch) lowerOneRequest(pod *podInfo, short string) *podInfo {
	for _, request := range requestsOf(pod) {
		if short != "" && request.resource != short {
			continue
		}
		search := amountSearch{missSearch: m, node: m.refused.candidateNode, podVariants: newPodVariants(pod, request), othersMayLack: short != ""}
		largest := search.largestBetween(1, request.of(pod)-1)
		if largest > 0 {
			return search.withAmount(largest)
		}
	}
	return nil
}
