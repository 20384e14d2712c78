package placement

import (
	"fmt"
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

const maxPods = 100_000

var errTooManyPods = fmt.Errorf("more than the limit of %d pods in one request", maxPods)

// Request is a Query that has been checked against one fleet. It is not safe for concurrent use.
type Request struct {
	// Options has its candidates in order of name, each once.
	Options
	// givenFleet and givenQuery are what the request was made from.
	givenFleet Fleet
	givenQuery Query
	fleet      *Fleet
	cluster    *rules.Cluster

	gangs []*podGang
	// pods is the pods outside gangs.
	pods []*podInfo
	// allPods is the pods of the gangs, and then the others.
	allPods  []*podInfo
	podCount int
	names    *workload.Names

	// queues is nil unless some pods are in one of Kueue's queues.
	queues *queuePlan

	// podWarnings has what admission has warned of.
	podWarnings []reason.Warning
	// stages has one entry for each period in which different pods run. It is nil if all pods run at the same time.
	stages []stage
	// mix is nil unless the strategy is LeastFragmentation.
	mix *cache.PodMix
	// leastMatch is how well a running pod must match its workload's template to be kept.
	leastMatch model.Match
	// ifReplaced is nil unless it is unknown whether some running pods would be replaced.
	// This request then takes them to be kept, and ifReplaced takes them to be replaced.
	ifReplaced *Request
	// askEveryNode turns every shortcut off. Tests compare the answers with and without it.
	askEveryNode bool
}

// NewRequest checks a query against a fleet. Its errors name the field.
func NewRequest(f Fleet, query Query) (*Request, error) {
	r, err := newRequest(f, query, model.Maybe)
	if err != nil || r.ambiguousWorkload() == "" {
		return r, err
	}
	r.ifReplaced, err = newRequest(f, query, model.Yes)
	return r, err
}

// ambiguousWorkload returns a workload of which it is unknown whether its running pods have the request's template, or "".
func (r *Request) ambiguousWorkload() string {
	for _, pod := range r.allPods {
		if pod.running != nil && pod.running.isAmbiguous {
			return pod.running.Workload
		}
	}
	return ""
}

// withQuery returns a request for another query on the same fleet.
func (r *Request) withQuery(query Query) (*Request, error) {
	other, err := newRequest(r.givenFleet, query, r.leastMatch)
	if err != nil {
		return nil, err
	}
	other.askEveryNode = r.askEveryNode
	return other, nil
}

func newRequest(f Fleet, query Query, leastMatch model.Match) (*Request, error) {
	given := f
	f.Snapshot = f.WithApplied(query.Objects)
	r := &Request{
		Options:    query.Options,
		givenFleet: given,
		givenQuery: query,
		leastMatch: leastMatch,
		fleet:      &f,
		cluster:    f.cluster(),
		names:      &workload.Names{Fleet: f.Snapshot, Claims: map[string]*model.ClaimSpec{}},
	}
	r.cluster.Running = map[string]bool{}
	r.Candidates = slices.Compact(slices.Sorted(slices.Values(r.Candidates)))
	for _, claim := range query.Claims {
		r.names.Claims[model.ClaimKey(claim.Namespace, claim.Name, claim.Template)] = claim
	}
	query = r.admitToQueues(query)
	if err := r.prepareGangs(query.Gangs); err != nil {
		return nil, err
	}
	for i, spec := range podsOutsideGangs(query.Workload) {
		pod, err := r.preparePod(spec)
		if err != nil {
			return nil, fmt.Errorf("pods[%d] (%s): %w", i, spec.Name, err)
		}
		pod.position = i
		r.pods = append(r.pods, pod)
	}
	r.noteUnevaluated(query.Skipped)
	r.addNominees()
	r.setStrategy(query.Strategy, f.Snapshot)
	return r, r.findStages()
}

// preparePod checks one pod of the request, and gives it what the API server would.
func (r *Request) preparePod(spec *model.PodSpec) (*podInfo, error) {
	running, err := findRunning(spec, r.fleet.Snapshot, r.leastMatch)
	if err != nil {
		return nil, err
	}
	if running != nil {
		r.cluster.Running[spec.NamespaceOrDefault()+"/"+spec.Update.Workload] = true
		spec = new(*running.withCurrentLabels(spec))
		if running.KeepsReplicas {
			spec.Count = running.replicas(spec)
		}
	}
	admitted, err := admission.Admit(spec, r.fleet.Objects)
	if err != nil {
		return nil, err
	}
	pod, err := admitted.Pod.WithDevices(r.names)
	if err != nil {
		return nil, err
	}
	if err := r.addToPodCount(pod.Count); err != nil {
		return nil, err
	}
	info := &podInfo{PodSet: pod, unevaluated: admitted.Doubts, priorityUnknown: admitted.PriorityUnknown, running: running}
	info.queued = r.queues.specOf(spec)
	r.allPods = append(r.allPods, info)
	r.cluster.RequestedSets = append(r.cluster.RequestedSets, pod)
	if pod.Spec.GPUShare != nil {
		r.cluster.SharesGPUs = true
	}
	if len(pod.Pod.AffinityTerms) > 0 {
		r.cluster.RequestedWithAffinity = append(r.cluster.RequestedWithAffinity, pod.Pod)
	}
	for _, warning := range admitted.Warnings {
		if !slices.Contains(r.podWarnings, warning) {
			r.podWarnings = append(r.podWarnings, warning)
		}
	}
	return info, nil
}

func (r *Request) addToPodCount(pods int) error {
	r.podCount += pods
	if r.podCount > maxPods {
		return errTooManyPods
	}
	return nil
}

// podsOutsideGangs returns a workload's pods. A workload that has only claims gets one pod for each claim.
func podsOutsideGangs(w workload.Workload) []*model.PodSpec {
	if len(w.Pods)+len(w.Gangs) > 0 {
		return w.Pods
	}
	var pods []*model.PodSpec
	for _, claim := range w.Claims {
		pods = append(pods, podWithClaim(claim))
	}
	return pods
}

// podWithClaim returns a pod that asks for a claim and nothing else.
func podWithClaim(claim *model.ClaimSpec) *model.PodSpec {
	use := model.PodClaim{Name: claim.Name}
	if claim.Template {
		use.ResourceClaimTemplateName = claim.Name
	} else {
		use.ResourceClaimName = claim.Name
	}
	return &model.PodSpec{
		Name:         claim.Name,
		Namespace:    claim.Namespace,
		NeedsKubelet: true,
		Claims:       []model.PodClaim{use},
		Containers:   []model.ContainerSpec{{Claims: []string{use.Name}}},
	}
}

func (r *Request) setStrategy(strategy Strategy, snapshot cache.Snapshot) {
	r.Strategy = strategy
	if strategy == LeastFragmentation {
		r.mix = snapshot.Mix()
	}
}

// newClusterResources returns the resources that pods share across nodes, before any pod of the request is placed.
func (r *Request) newClusterResources() *nodefit.ClusterResources {
	resources := nodefit.NewClusterResources(r.fleet.Snapshot)
	if r.mix != nil {
		return resources.WithGauge(r.mix.Gauge)
	}
	return resources
}

// candidateSet returns the nodes to choose from. It leaves out the candidates that the fleet lacks.
func (r *Request) candidateSet() *index.NodeSet {
	if len(r.Candidates) == 0 {
		return r.fleet.All()
	}
	return r.fleet.Named(slices.Values(r.Candidates))
}

// rows yields the nodes to choose from, in order of name. The row of a candidate that the fleet lacks has no Node.
func (r *Request) rows() iter.Seq[*index.Row] {
	if len(r.Candidates) == 0 {
		return r.fleet.Rows()
	}
	return func(yield func(*index.Row) bool) {
		row := new(index.Row)
		for _, name := range r.Candidates {
			*row = r.fleet.Row(name)
			if !yield(row) {
				return
			}
		}
	}
}

// replaceNodes changes some of the fleet's nodes for the rest of the request. They must keep their labels.
func (r *Request) replaceNodes(nodes map[string]*model.Node) {
	r.fleet.Snapshot = r.fleet.WithNodes(nodes)
	r.cluster.Snapshot = r.fleet.Snapshot
}

// clone returns a request whose fleet can be changed without changing this one's.
func (r *Request) clone() *Request {
	copied := *r
	copied.fleet = new(*r.fleet)
	copied.cluster = new(*r.cluster)
	copied.cluster.Placed = slices.Clip(r.cluster.Placed)
	copied.cluster.Started = slices.Clip(r.cluster.Started)
	copied.cluster.RequestedSets = slices.Clip(r.cluster.RequestedSets)
	copied.cluster.RequestedWithAffinity = slices.Clip(r.cluster.RequestedWithAffinity)
	copied.cluster.Stopped = slices.Clip(r.cluster.Stopped)
	return &copied
}
