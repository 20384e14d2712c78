// Package advisor says where in a fleet a request's pods would start. It does
// no I/O and reads no clock: the same input gives the same answer.
package advisor

import (
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxPods             = 100_000
	defaultAlternatives = 4
	maxAlternatives     = 1000
)

// Fleet is the fleet that advice is given on.
type Fleet struct {
	fleet.View
	// A node last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Watching is set when the fleet has every Node of a cluster.
	Watching bool
}

// Request is a PlacementRequest that has been checked.
type Request struct {
	pods         []*workload.Pod
	candidates   []string
	strategy     headroomv1.Strategy
	alignment    admission.Alignment
	alternatives int
	explain      string
}

// NewRequest takes a request that has passed manifest.Check. Its errors name the field.
func NewRequest(request *headroomv1.PlacementRequest) (*Request, error) {
	r, count := &Request{}, 0
	for i, spec := range request.GetPods() {
		pod, err := workload.New(spec)
		if err != nil {
			return nil, fmt.Errorf("pods[%d] (%s): %w", i, spec.GetName(), err)
		}
		if count += pod.Count; count > maxPods {
			return nil, fmt.Errorf("pods: more than the limit of %d in one request", maxPods)
		}
		r.pods = append(r.pods, pod)
	}
	return r, r.setOptions(request.GetOptions())
}

func (r *Request) setOptions(o *headroomv1.PlacementOptions) error {
	r.candidates = slices.Compact(slices.Sorted(slices.Values(o.GetCandidates())))
	r.strategy, r.explain, r.alternatives = o.GetStrategy(), o.GetExplain(), defaultAlternatives
	if _, known := headroomv1.Strategy_name[int32(r.strategy)]; !known {
		return fmt.Errorf("options.strategy: %d is not a strategy", r.strategy)
	}
	if o != nil && o.MaxAlternatives != nil {
		if r.alternatives = int(o.GetMaxAlternatives()); r.alternatives < 0 || r.alternatives > maxAlternatives {
			return fmt.Errorf("options.maxAlternatives: %d is not between 0 and the limit of %d", r.alternatives, maxAlternatives)
		}
	}
	for i, alignment := range o.GetAlignment() {
		switch alignment {
		case headroomv1.Alignment_ALIGNMENT_SINGLE_NUMA:
			r.alignment.SingleNUMA = true
		case headroomv1.Alignment_ALIGNMENT_PCIE_ROOT:
			r.alignment.PCIeRoot = true
		default:
			return fmt.Errorf("options.alignment[%d]: %v is not an alignment", i, alignment)
		}
	}
	return nil
}
