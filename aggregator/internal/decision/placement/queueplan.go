package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// This file turns a query into the one that the scheduler would see once Kueue had decided on its workloads.
//
// A queuedObject, such as a Deployment, has a queueMember for each of its pod templates. Kueue makes one or more
// decisions on those members, each a queueAdmission. A queuedSpec is the pods of one member under one decision.

// defaultLocalQueue is the queue that Kueue gives to a workload that names none, if its namespace has a queue of this name.
const defaultLocalQueue = "default"

const workloadPriorityLabel = "kueue.x-k8s.io/priority-class"

// queuePlan is Kueue's decisions on a request's workloads.
type queuePlan struct {
	// admissions is in the order in which the decisions were made.
	admissions []*queueAdmission
	// specs is keyed by the pointer in PodSpec.Queue. The plan gives each spec a new QueueRequest,
	// so that the pointer still identifies the spec after the spec has been copied.
	specs map[*model.QueueRequest]*queuedSpec
}

// queuedObject names an object that the user applies. owner is KIND/NAME.
type queuedObject struct{ namespace, owner string }

// queueAdmission is one decision of Kueue: on one workload, or on some successive replicas that are each a workload.
type queueAdmission struct {
	queuedObject
	queueing.Decision
	specs []*queuedSpec
	// isPerPod is set when each pod is a workload of its own.
	isPerPod bool
}

// queuedSpec is some of a member's pods, with what Kueue adds to them.
type queuedSpec struct {
	member *queueMember
	spec   *model.PodSpec
	// isPartial is set when the member's other replicas have other specs. firstReplica is then the number of the first of these.
	isPartial    bool
	firstReplica int
}

// queueMember is a pod spec of the query that is in a queue.
type queueMember struct {
	spec  *model.PodSpec
	queue model.QueueRequest
	// gang is nil for pods outside gangs. It is a copy, which the plan may change.
	gang *workload.Gang
	// admitted is the pod after the API server's admission, not Kueue's. Kueue counts the defaults that the API server adds.
	admitted *workload.PodSet
	// running is nil unless the workload has pods already.
	running *runningWorkload
	// results takes the place of spec in the query. It has several specs if the replicas get different decisions.
	results []*model.PodSpec
}

// admitToQueues applies Kueue's decisions to a query. It returns the query unchanged if no pod is in a queue.
func (r *Request) admitToQueues(query Query) Query {
	admitted := query
	admitted.Gangs = slices.Clone(query.Gangs)
	var queued []*queueMember
	// Gangs can share a spec, so a member is found by both.
	type specOfGang struct {
		spec *model.PodSpec
		gang *workload.Gang
	}
	members := map[specOfGang]*queueMember{}
	add := func(spec *model.PodSpec, gang *workload.Gang) {
		if member := r.newQueueMember(spec, gang); member != nil {
			queued = append(queued, member)
			members[specOfGang{spec, gang}] = member
		}
	}
	for i, gang := range query.Gangs {
		admitted.Gangs[i] = new(*gang)
		add(gang.Leader, admitted.Gangs[i])
		add(gang.Workers, admitted.Gangs[i])
	}
	for _, spec := range query.Pods {
		add(spec, nil)
	}
	if len(queued) == 0 {
		return query
	}
	r.queues = &queuePlan{specs: map[*model.QueueRequest]*queuedSpec{}}
	r.cluster.Queued = map[*model.QueueRequest]rules.Result{}
	r.admitMembers(queued)

	for _, gang := range admitted.Gangs {
		if leader := members[specOfGang{gang.Leader, gang}]; leader != nil {
			gang.Leader = leader.results[0]
		}
		if workers := members[specOfGang{gang.Workers, gang}]; workers != nil {
			gang.Workers = workers.results[0]
		}
	}
	admitted.Pods = nil
	for _, spec := range query.Pods {
		if member := members[specOfGang{spec: spec}]; member == nil {
			admitted.Pods = append(admitted.Pods, spec)
		} else {
			admitted.Pods = append(admitted.Pods, member.results...)
		}
	}
	// The scheduler never sees a pod for which topology-aware scheduling has found no node, and so evicts nothing for it.
	if len(queued) == len(query.Specs()) && r.queues.isAllTopologyAware() {
		r.NoPreemption = true
	}
	return admitted
}

// newQueueMember returns nil for a spec that is nil or is in no queue. It also returns nil for a spec
// that is not valid, which leaves the error to preparePod.
func (r *Request) newQueueMember(spec *model.PodSpec, gang *workload.Gang) *queueMember {
	if spec == nil {
		return nil
	}
	queue := r.queueOf(spec, gang)
	if queue == nil {
		return nil
	}
	running, err := findRunning(spec, r.fleet.Snapshot, r.leastMatch)
	if err != nil {
		return nil
	}
	if running != nil && running.KeepsReplicas {
		// The count is settled here, since the replicas may be split among several specs.
		spec = new(*spec)
		spec.Count = running.replicas(spec)
		spec.Update = new(*spec.Update)
		spec.Update.KeepsReplicas = false
	}
	counted := *spec
	if queue.Unit == model.WholeWorkload {
		counted.Networks = nil // Kueue reads the template, and the networks' resources are added only to pods.
	}
	admitted, err := admission.Admit(&counted, r.fleet.Objects)
	if err != nil {
		return nil
	}
	member := &queueMember{spec: spec, queue: *queue, gang: gang, admitted: admitted.Pod, running: running}
	if member.queue.Workload == "" && gang != nil {
		member.queue.Workload = cmp.Or(gang.Group.Name, gang.Name, gang.Workers.Name)
	}
	member.queue.Workload = cmp.Or(member.queue.Workload, admitted.Pod.Name)
	return member
}

// queueOf returns nil for pods that are in no queue. gang is nil for pods outside gangs.
func (r *Request) queueOf(spec *model.PodSpec, gang *workload.Gang) *model.QueueRequest {
	if spec.Queue != nil {
		return spec.Queue
	}
	return defaultQueueRequest(spec, gang, r.fleet.Objects)
}

// defaultQueueRequest returns the request that Kueue gives to a new workload that names no queue, or nil.
func defaultQueueRequest(spec *model.PodSpec, gang *workload.Gang, objects *kubeobject.Store) *model.QueueRequest {
	isNewManifest := spec.NeedsKubelet && !spec.Created
	if !isNewManifest || kubeobject.Get[*kueue.LocalQueue](objects, spec.NamespaceOrDefault(), defaultLocalQueue) == nil {
		return nil
	}
	request := &model.QueueRequest{Name: defaultLocalQueue, WantsTopology: gang != nil && len(levelsNamed(gang)) > 0}
	request.PriorityClass = spec.Labels[workloadPriorityLabel]
	if spec.Update != nil {
		request.Workload = spec.Update.Workload
	}
	switch kind, _, _ := strings.Cut(request.Workload, "/"); kind {
	case "Deployment", "ReplicaSet", "Rollout", "InferenceService", "vcjob":
		request.Unit = model.EachPod
	case "LeaderWorkerSet":
		request.Unit = model.EachGang
	}
	return request
}

func (m *queueMember) object() queuedObject {
	return queuedObject{namespace: m.spec.NamespaceOrDefault(), owner: m.queue.Workload}
}

// podSet returns some of the member's pods as Kueue sees them.
func (m *queueMember) podSet(count int) queueing.PodSet {
	set := queueing.PodSet{Pod: m.admitted, Count: count, WantsTopology: m.queue.WantsTopology}
	if m.gang == nil || !set.WantsTopology {
		return set
	}
	set.Group = cmp.Or(m.gang.Name, m.gang.Workers.Name)
	for _, level := range levelsNamed(m.gang) {
		set.Levels = append(set.Levels, level.name)
	}
	return set
}

// specAfterAdmission returns the member's spec with what Kueue adds to it. position is the member's among the workload's pod sets.
func (m *queueMember) specAfterAdmission(decision queueing.Decision, position int) *model.PodSpec {
	spec := new(*m.spec)
	spec.Queue = new(m.queue)
	if decision.IsTopologyAware() {
		spec.StartsAfter = nil // Kueue finds nodes for all pod sets at once, whatever their order.
	}
	switch {
	case decision.Assignments != nil:
		return decision.Assignments[position].Apply(*spec)
	case decision.Refusal == nil:
		// The flavors are unknown, and so are the tolerations that they add.
		spec.GetsTolerations = true
	}
	return spec
}

// addAdmission records a decision on some members, and gives each of them a spec with all of its pods.
func (r *Request) addAdmission(decision queueing.Decision, members ...*queueMember) *queueAdmission {
	added := &queueAdmission{queuedObject: members[0].object(), Decision: decision}
	result := rules.Result{Doubts: decision.Doubts}
	if decision.Refusal != nil {
		result = rules.Result{Refusal: &reason.Refusal{Cause: decision.Refusal, Permanent: true}}
	}
	for i, member := range members {
		queued := &queuedSpec{member: member, spec: member.specAfterAdmission(decision, i)}
		member.results = append(member.results, queued.spec)
		added.specs = append(added.specs, queued)
		r.queues.specs[queued.spec.Queue] = queued
		r.cluster.Queued[queued.spec.Queue] = result
		if member.gang != nil && decision.Assignments != nil {
			r.useTopology(member.gang, decision.Assignments[i].Topology)
		}
	}
	r.queues.admissions = append(r.queues.admissions, added)
	return added
}

// useTopology gives a gang its flavor's topology, unless the gang names one itself or the fleet lacks that topology.
func (r *Request) useTopology(gang *workload.Gang, name string) {
	if _, err := topologyNamed(name, r.fleet.Topologies.List()); err == nil {
		gang.Topology = cmp.Or(gang.Topology, name)
	}
}

func (q *queuePlan) isAllTopologyAware() bool {
	return !slices.ContainsFunc(q.admissions, func(a *queueAdmission) bool { return !a.IsTopologyAware() })
}

// specOf returns the plan's entry for a spec, or nil. The plan may be nil.
func (q *queuePlan) specOf(spec *model.PodSpec) *queuedSpec {
	if q == nil {
		return nil
	}
	return q.specs[spec.Queue]
}
