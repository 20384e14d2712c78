package whatif

import (
	"cmp"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// podSize orders pods by their devices, then by their CPUs, and then by their memory.
type podSize struct{ devices, millicpus, memoryBytes int64 }

func podSizeOf(spec *model.PodSpec) podSize {
	size := podSize{devices: int64(len(spec.Claims))}
	for _, request := range workload.NewPod("", spec).Requests {
		switch {
		case request.Resource == amount.CPU:
			size.millicpus = request.Amount
		case request.Resource == amount.Memory:
			size.memoryBytes = request.Amount
		case !amount.IsNative(request.Resource) && request.Resource != amount.Storage:
			size.devices += request.Amount
		}
	}
	return size
}

func (s podSize) compare(other podSize) int {
	return cmp.Or(
		cmp.Compare(s.devices, other.devices),
		cmp.Compare(s.millicpus, other.millicpus),
		cmp.Compare(s.memoryBytes, other.memoryBytes),
	)
}
