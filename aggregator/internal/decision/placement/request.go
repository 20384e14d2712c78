package placement

import (
	"fmt"
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxPods             = 100_000
	defaultAlternatives = 4
	maxAlternatives     = 1000
)

// Request is a PlacementRequest that has been checked against one fleet. It is not safe for concurrent use.
type Request struct {
	fleet   *Fleet
	cluster *rules.Cluster

	gangs []*podGang
	// pods is the pods outside gangs.
	pods []*podInfo
	// allPods is the pods of the gangs, and then the others.
	allPods  []*podInfo
	podCount int
	names    *workload.Names

	// candidates is the only nodes to choose from, in order of name. It is empty for all nodes.
	candidates []string
	strategy   headroomv1.Strategy
	// mix is nil unless the strategy is least fragmentation.
	mix          *cache.PodMix
	alignment    kubelet.Alignment
	alternatives int
	// explain names the node whose decision the answer walks through, or is empty.
	explain string
	// askEveryNode turns every shortcut off. Tests compare the answers with and without it.
	askEveryNode bool
}

// NewRequest takes a request that has passed manifest.Check. Its errors name the field.
func NewRequest(f Fleet, request *headroomv1.PlacementRequest) (*Request, error) {
	r := &Request{
		fleet:   &f,
		cluster: f.cluster(),
		names:   &workload.Names{Fleet: f.Snapshot, Claims: map[string]*headroomv1.ResourceClaim{}},
	}
	for _, claim := range request.GetResourceClaims() {
		r.names.Claims[model.ClaimKey(claim.GetNamespace(), claim.GetName(), claim.GetTemplate())] = claim
	}
	for i, spec := range request.GetGangs() {
		g, err := r.admitGang(spec)
		if err != nil {
			return nil, fmt.Errorf("gangs[%d].%w", i, err)
		}
		r.gangs = append(r.gangs, g)
	}
	for i, spec := range podsOutsideGangs(request) {
		pod, err := r.admit(spec)
		if err != nil {
			return nil, fmt.Errorf("pods[%d] (%s): %w", i, spec.GetName(), err)
		}
		r.pods = append(r.pods, pod)
	}
	r.noteUnevaluated(request.GetSkippedWorkloads())
	r.setStrategy(request.GetOptions().GetStrategy(), f.Snapshot)
	return r, r.setOptions(request.GetOptions())
}

// admit checks one pod of the request, and prepares the rules for it.
func (r *Request) admit(spec *headroomv1.PodSpec) (*podInfo, error) {
	pod, err := workload.New(spec)
	if err != nil {
		return nil, err
	}
	pod, err = pod.WithDevices(r.names)
	if err != nil {
		return nil, err
	}
	r.podCount += pod.Count
	if r.podCount > maxPods {
		return nil, fmt.Errorf("more than the limit of %d pods in one request", maxPods)
	}
	info := &podInfo{PodSet: pod, filters: rules.PreFilter(r.cluster, pod)}
	r.allPods = append(r.allPods, info)
	return info, nil
}

// podsOutsideGangs returns the request's pods. A request that has only claims gets one pod for each claim.
func podsOutsideGangs(request *headroomv1.PlacementRequest) []*headroomv1.PodSpec {
	if len(request.GetPods())+len(request.GetGangs()) > 0 {
		return request.GetPods()
	}
	var pods []*headroomv1.PodSpec
	for _, claim := range request.GetResourceClaims() {
		pods = append(pods, podWithClaim(claim))
	}
	return pods
}

// podWithClaim returns a pod that asks for a claim and nothing else.
func podWithClaim(claim *headroomv1.ResourceClaim) *headroomv1.PodSpec {
	use := &headroomv1.PodClaim{Name: claim.GetName()}
	if claim.GetTemplate() {
		use.ResourceClaimTemplateName = claim.GetName()
	} else {
		use.ResourceClaimName = claim.GetName()
	}
	return &headroomv1.PodSpec{
		Name:         claim.GetName(),
		Namespace:    claim.GetNamespace(),
		NeedsKubelet: true,
		Claims:       []*headroomv1.PodClaim{use},
		Containers:   []*headroomv1.ContainerSpec{{Claims: []string{use.GetName()}}},
	}
}

func (r *Request) setStrategy(strategy headroomv1.Strategy, snapshot cache.Snapshot) {
	r.strategy = strategy
	if strategy == headroomv1.Strategy_STRATEGY_LEAST_FRAGMENTATION {
		r.mix = snapshot.Mix()
	}
}

func (r *Request) setOptions(options *headroomv1.PlacementOptions) error {
	if _, known := headroomv1.Strategy_name[int32(r.strategy)]; !known {
		return fmt.Errorf("options.strategy: %d is not a strategy", r.strategy)
	}
	r.candidates = slices.Compact(slices.Sorted(slices.Values(options.GetCandidates())))
	r.explain = options.GetExplain()
	r.alternatives = defaultAlternatives
	if options != nil && options.MaxAlternatives != nil {
		r.alternatives = int(options.GetMaxAlternatives())
	}
	if r.alternatives < 0 || r.alternatives > maxAlternatives {
		return fmt.Errorf("options.maxAlternatives: %d is not between 0 and the limit of %d", r.alternatives, maxAlternatives)
	}
	for i, alignment := range options.GetAlignment() {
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

// newClusterResources returns the resources that pods share across nodes, before any pod of the request is placed.
func (r *Request) newClusterResources() *nodefit.ClusterResources {
	resources := nodefit.NewClusterResources(r.fleet.Snapshot)
	if r.mix != nil {
		return resources.WithGauge(r.mix.Gauge)
	}
	return resources
}

// rows yields the nodes to choose from, in order of name.
func (r *Request) rows() iter.Seq[*index.Row] {
	if len(r.candidates) == 0 {
		return r.fleet.Rows()
	}
	return func(yield func(*index.Row) bool) {
		row := new(index.Row)
		for _, name := range r.candidates {
			*row = r.fleet.Row(name)
			if !yield(row) {
				return
			}
		}
	}
}
