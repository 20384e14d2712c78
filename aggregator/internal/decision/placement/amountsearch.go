package placement

import (
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// blindProbes is how many evenly spaced amounts are tried when a node refuses without saying how much it has.
const blindProbes = 32

// podVariants makes copies of a pod that differ in one request. It keeps them, since making one takes longer than trying it on a node.
type podVariants struct {
	base     *podInfo
	request  containerRequest
	byAmount map[int64]*podInfo
}

func newPodVariants(base *podInfo, request containerRequest) *podVariants {
	return &podVariants{base: base, request: request, byAmount: map[int64]*podInfo{}}
}

func (v *podVariants) withAmount(quantity int64) *podInfo {
	if v.byAmount[quantity] == nil {
		v.byAmount[quantity] = v.base.withRequest(v.request.container, v.request.resource, quantity)
	}
	return v.byAmount[quantity]
}

// amountSearch finds the largest amount of one request with which a pod fits on one node.
//
// A smaller amount can fail where a larger one fits: an odd number of CPUs fails under full-pcpus-only, and under the
// restricted policy the memory must need as many NUMA nodes as the CPUs do. So the search comes down from the top.
type amountSearch struct {
	*missSearch
	node *candidateNode
	*podVariants
	// othersMayLack accepts an amount with which the pod is refused only for another resource.
	othersMayLack bool
}

// largestBetween returns the largest amount from least to most that is accepted, or 0.
func (s amountSearch) largestBetween(least, most int64) int64 {
	step := stepOf(s.request.resource, s.request.of(s.pod))
	lowest := divideUp(least, step)
	refusedAbove := most / step
	var stride int64
	for n := refusedAbove; n >= lowest && !s.exhausted(); {
		isAccepted, refusal := s.tryAmount(s.amountAt(n, step))
		if isAccepted {
			// The amounts between n and refusedAbove were skipped.
			isRefused := func(i int) bool {
				isAccepted, _ := s.tryAmount(s.amountAt(n+1+int64(i), step))
				return !isAccepted
			}
			return s.amountAt(n+int64(sort.Search(int(refusedAbove-n), isRefused)), step)
		}
		switch {
		case s.namesOtherResource(refusal) || n == lowest:
			return 0
		case refusal.Need > refusal.Have:
			n -= divideUp(refusal.Need-refusal.Have, step)
			refusedAbove = n
		default:
			if stride == 0 {
				stride = s.blindStride(step, n-lowest)
			}
			refusedAbove = n - 1
			n = max(lowest, n-stride)
		}
	}
	return 0
}

// amountAt returns the amount of n steps. A fractional number of CPUs stays fractional, since a whole number would
// make the CPUs exclusive.
func (s amountSearch) amountAt(n, step int64) int64 {
	isFractionalCPU := s.request.resource == amount.CPU && step == 1
	if isFractionalCPU && n%amount.PerCPU == 0 {
		return n - 1
	}
	return n * step
}

// tryAmount reports whether an amount is accepted. The refusal is zero unless the node is sure to refuse the pod.
func (s amountSearch) tryAmount(quantity int64) (isAccepted bool, _ reason.Refusal) {
	decision := s.try(s.node, s.withAmount(quantity))
	if decision.Verdict != reason.NoFit {
		return decision.Verdict == reason.Fits, reason.Refusal{}
	}
	refusal := decision.Refusals[0]
	return s.othersMayLack && s.namesOtherResource(refusal), refusal
}

func (s amountSearch) namesOtherResource(refusal reason.Refusal) bool {
	return refusal.Resource != "" && refusal.Resource != s.request.resource
}

// blindStride returns by how many steps to go down within a range of steps. Every whole number of CPUs is tried.
func (s amountSearch) blindStride(step, steps int64) int64 {
	if s.request.resource == amount.CPU && step == amount.PerCPU {
		return 1
	}
	return divideUp(steps, blindProbes)
}

func divideUp(n, by int64) int64 { return (n-1)/by + 1 }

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
