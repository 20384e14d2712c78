package placement

import (
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	// maxLoweredRequests is how many of a pod's requests a nearest miss may lower.
	maxLoweredRequests = 4
	// Up to linearSteps sizes are tried one by one, since a smaller one can fail
	// where a larger fits, as an odd number of CPUs does under full-pcpus-only.
	linearSteps = 256
)

// SmallerRequest is one container's lowered request for one resource.
type SmallerRequest struct {
	Container   string
	Resource    string
	Asked, Fits int64
}

// smallerRequests lowers one request after another until the pod fits. It returns nil if that does not help.
func (m *missSearch) smallerRequests() []SmallerRequest {
	if m.pod.filters.Filter(m.refused.NodeInfo).Refusal != nil || m.pod.filters.FilterCounted(m.refused.NodeInfo).Refusal != nil {
		return nil // No amount changes what those rules say.
	}
	pod := m.pod
	decision := m.refused.Decision
	for range maxLoweredRequests {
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
	var lowered []SmallerRequest
	for i, c := range pod.Containers {
		for _, name := range pod.Resources() {
			request := SmallerRequest{Container: c.Name, Resource: name, Asked: m.pod.Requested(i, name), Fits: pod.Requested(i, name)}
			if request.Fits != request.Asked {
				lowered = append(lowered, request)
			}
		}
	}
	return lowered
}

// lowerOneRequest lowers one container's request for the resource that is short, or for any resource
// if none is named, just until the pod fits or lacks something else. It returns nil if it cannot.
func (m *missSearch) lowerOneRequest(pod *podInfo, short string) *podInfo {
	for _, name := range pod.Resources() {
		if short != "" && name != short {
			continue
		}
		for i := range pod.Containers {
			asked := pod.Requested(i, name)
			step := stepOf(name, asked)
			lowered := func(steps int) *podInfo { return pod.withRequest(i, name, int64(steps)*step) }
			steps := largestThatPasses(int((asked-1)/step), func(steps int) bool {
				return !m.exhausted() && m.isNoLongerShort(lowered(steps), short)
			})
			if steps > 0 {
				return lowered(steps)
			}
		}
	}
	return nil
}

// isNoLongerShort reports whether a pod fits, or is refused for another resource than the one that was short.
func (m *missSearch) isNoLongerShort(pod *podInfo, short string) bool {
	decision := m.try(m.refused.candidateNode, pod)
	if decision.Verdict != reason.NoFit {
		return decision.Verdict == reason.Fits
	}
	nowShort := decision.Refusals[0].Resource
	return short != "" && nowShort != "" && nowShort != short
}

// largestThatPasses returns the largest of 1 to most that passes a test, or 0.
func largestThatPasses(most int, passes func(int) bool) int {
	if most > linearSteps {
		firstFailure := sort.Search(most, func(i int) bool { return !passes(i + 1) }) + 1
		most = min(most, firstFailure)
	}
	for n := most; n > max(0, most-linearSteps); n-- {
		if passes(n) {
			return n
		}
	}
	return 0
}

// stepOf returns the step by which a request is lowered, so that whole CPUs and whole huge pages stay whole.
func stepOf(name string, asked int64) int64 {
	const mebibyte = 1 << 20
	pageSize, isHugePages := strings.CutPrefix(name, corev1.ResourceHugePagesPrefix)
	inThousandths := name == amount.CPU || amount.IsClass(name)
	switch {
	case isHugePages:
		pageBytes, _ := amount.ParseOne(name, pageSize) // A malformed size is read as 0.
		return max(1, pageBytes)
	case inThousandths && asked%amount.PerCPU == 0:
		return amount.PerCPU
	case name == amount.Memory || name == amount.Storage:
		return mebibyte
	}
	return 1
}
