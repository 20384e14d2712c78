// Package advisor says where in a fleet a request's pods would start. It does
// no I/O and reads no clock: the same input gives the same answer.
package advisor

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/supply"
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
	// Partial is set while the view may lack some of the cluster. No advice is given on it.
	Partial error
	// Lost says why the cluster's objects may be out of date, if they may.
	Lost string
	Memo *Memo
}

// Request is a PlacementRequest that has been checked.
type Request struct {
	teams []*team
	pods  []*workload.Pod
	// shapes is the pods of the teams, and then the others.
	shapes     []*workload.Pod
	candidates []string
	strategy   headroomv1.Strategy
	// mix is nil unless the strategy is least fragmentation.
	mix          *fleet.Mix
	alignment    admission.Alignment
	alternatives int
	explain      string
	// oneByOne is for tests, which hold the quick way to the answers of the slow one.
	oneByOne bool
}

// NewRequest takes a request that has passed manifest.Check, to be answered on
// this view alone. Its errors name the field.
func NewRequest(request *headroomv1.PlacementRequest, view fleet.View) (*Request, error) {
	r, count := &Request{}, 0
	names, specs := &workload.Names{View: view, Claims: map[string]*headroomv1.ResourceClaim{}}, request.GetPods()
	for _, claim := range request.GetResourceClaims() {
		if names.Claims[fleet.ClaimKey(claim.GetNamespace(), claim.GetName(), claim.GetTemplate())] = claim; len(request.GetPods())+len(request.GetGangs()) == 0 {
			specs = append(specs, podOf(claim))
		}
	}
	newPod := func(spec *headroomv1.PodSpec) (*workload.Pod, error) {
		pod, err := workload.New(spec)
		if err == nil {
			pod, err = pod.WithDevices(names)
		}
		if err != nil {
			return nil, err
		}
		if count += pod.Count; count > maxPods {
			return nil, fmt.Errorf("more than the limit of %d pods in one request", maxPods)
		}
		r.shapes = append(r.shapes, pod)
		return pod, nil
	}
	for i, g := range request.GetGangs() {
		t, err := newTeam(g, view, newPod)
		if err != nil {
			return nil, fmt.Errorf("gangs[%d].%w", i, err)
		}
		r.teams = append(r.teams, t)
	}
	for i, spec := range specs {
		pod, err := newPod(spec)
		if err != nil {
			return nil, fmt.Errorf("pods[%d] (%s): %w", i, spec.GetName(), err)
		}
		r.pods = append(r.pods, pod)
	}
	workload.NoteUnevaluated(r.shapes, view, request.GetSkippedWorkloads())
	r.setStrategy(request.GetOptions().GetStrategy(), view)
	return r, r.setOptions(request.GetOptions())
}

func (r *Request) setStrategy(strategy headroomv1.Strategy, view fleet.View) {
	if r.strategy = strategy; strategy == headroomv1.Strategy_STRATEGY_LEAST_FRAGMENTATION {
		r.mix = view.Mix()
	}
}

func (r *Request) newCommons(view fleet.View) *supply.Commons {
	if r.mix != nil {
		return supply.NewCommons(view).Gauged(r.mix.Gauge)
	}
	return supply.NewCommons(view)
}

// podOf returns a pod that asks for a claim and nothing else.
func podOf(claim *headroomv1.ResourceClaim) *headroomv1.PodSpec {
	use := &headroomv1.PodClaim{Name: claim.GetName(), ResourceClaimName: claim.GetName()}
	if claim.GetTemplate() {
		use.ResourceClaimName, use.ResourceClaimTemplateName = "", claim.GetName()
	}
	return &headroomv1.PodSpec{
		Name: claim.GetName(), Namespace: claim.GetNamespace(), NeedsKubelet: true,
		Claims: []*headroomv1.PodClaim{use}, Containers: []*headroomv1.ContainerSpec{{Claims: []string{use.GetName()}}},
	}
}

// rows yields the nodes to choose from, in order of name.
func (r *Request) rows(f *Fleet) iter.Seq[*fleet.Row] {
	if len(r.candidates) == 0 {
		return f.Rows()
	}
	return func(yield func(*fleet.Row) bool) {
		row := new(fleet.Row)
		for _, name := range r.candidates {
			if *row = f.Row(name); !yield(row) {
				return
			}
		}
	}
}

func (r *Request) setOptions(o *headroomv1.PlacementOptions) error {
	r.candidates = slices.Compact(slices.Sorted(slices.Values(o.GetCandidates())))
	r.explain, r.alternatives = o.GetExplain(), defaultAlternatives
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
