package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file splits each queued object into Kueue's workloads, and asks package queueing about them in order.

// flavorRoom says how many of an object's workloads have a place in some topology-aware flavors.
// Its keys come from flavorsKey. Flavors that it lacks are taken to have room for all.
type flavorRoom map[string]int

func flavorsKey(flavors []string) string { return strings.Join(flavors, ",") }

func (room flavorRoom) hasPlace(flavors []string) bool {
	left, isLimited := room[flavorsKey(flavors)]
	return !isLimited || left > 0
}

// objectAdmitter decides on the workloads of one object.
type objectAdmitter struct {
	*Request
	ledger *queueing.Ledger
	room   flavorRoom
	// existing has the object's Kueue Workloads in the cluster that have not yet been matched with a workload of the request.
	existing []*kueue.Workload
	// keptPods counts the running pods that earlier workloads stand for. freedPods has the pods whose quota has been given back.
	keptPods  map[runningKey]int
	freedPods map[*model.Pod]bool
}

// admitMembers decides on the objects in the order of their first members.
func (r *Request) admitMembers(members []*queueMember) {
	ledger := r.newLedger()
	for _, ofObject := range groupMembers(members, (*queueMember).object) {
		object := ofObject[0].object()
		a := &objectAdmitter{
			Request:   r,
			ledger:    ledger,
			room:      maps.Clone(r.givenQuery.flavorRoom[object]),
			keptPods:  map[runningKey]int{},
			freedPods: map[*model.Pod]bool{},
		}
		a.admitObject(ofObject)
	}
}

// newLedger returns the quota as it stands before the request. Held pods count, as they do against a ResourceQuota.
func (r *Request) newLedger() *queueing.Ledger {
	ledger := queueing.NewLedger(r.fleet.Objects, r.fleet.Topologies.List())
	for _, held := range r.cluster.HeldPodsInQueues() {
		queue := held.Set.Spec.Queue
		if !slices.ContainsFunc(ledger.WorkloadsOf(held.Namespace(), queue.Workload), (*kueue.Workload).HasQuota) {
			ledger.CountHeld(r.podInQueue(held.PodOnNode, queue.Name))
		}
	}
	return ledger
}

func (r *Request) podInQueue(pod index.PodOnNode, localQueue string) queueing.PodOnNode {
	return queueing.PodOnNode{
		Namespace:  pod.Namespace(),
		Queue:      localQueue,
		Spec:       pod.Spec,
		NodeLabels: r.cluster.NodeAt(pod.Node).Node.Labels,
	}
}

// groupMembers groups members by a key, in the order of each group's first member.
func groupMembers[Key comparable](members []*queueMember, keyOf func(*queueMember) Key) [][]*queueMember {
	var groups [][]*queueMember
	positionOf := map[Key]int{}
	for _, member := range members {
		key := keyOf(member)
		if _, isKnown := positionOf[key]; !isKnown {
			positionOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[positionOf[key]] = append(groups[positionOf[key]], member)
	}
	return groups
}

// workloadKey is equal for those members of one object that Kueue admits together.
type workloadKey struct {
	gang   string
	member *queueMember
}

func (m *queueMember) workloadKey() workloadKey {
	switch {
	case m.queue.Unit == model.WholeWorkload:
		return workloadKey{}
	case m.gang != nil:
		return workloadKey{gang: cmp.Or(m.gang.Group.Name, m.gang.Name, m.gang.Workers.Name)}
	}
	return workloadKey{member: m}
}

// isReplicated reports whether the member's pods are a controller's replicas, each of which is a workload.
func (m *queueMember) isReplicated() bool {
	isSinglePod := m.admitted.Count == 1 && strings.HasPrefix(m.queue.Workload, "Pod/")
	return m.workloadKey().member != nil && !isSinglePod
}

func (a *objectAdmitter) admitObject(members []*queueMember) {
	a.existing = a.existingWorkloads(members[0])
	for _, together := range groupMembers(members, (*queueMember).workloadKey) {
		switch first := together[0]; {
		case slices.ContainsFunc(together, func(member *queueMember) bool { return member.spec.EveryNode }):
			doubt := reason.NotEvaluated{Rule: "the quota and flavors of queue " + first.queue.Name + " for a pod on every node"}
			a.addAdmission(queueing.Decision{Doubts: []reason.Doubt{doubt}}, together...)
		case first.isReplicated():
			a.admitReplicas(first)
		default:
			a.addAdmission(a.decideOnWorkload(together), together...)
		}
	}
}

// existingWorkloads returns the Workloads of a member's object. Kueue makes some of them for the object's pods instead.
func (a *objectAdmitter) existingWorkloads(member *queueMember) []*kueue.Workload {
	object := member.object()
	if own := a.ledger.WorkloadsOf(object.namespace, object.owner); len(own) > 0 || member.running == nil {
		return slices.Clone(own)
	}
	pods := slices.Clone(member.running.waiting)
	for _, pod := range slices.Concat(member.running.current, member.running.old) {
		pods = append(pods, pod.Pod)
	}
	var existing []*kueue.Workload
	isListed := map[*kueue.Workload]bool{}
	for _, pod := range pods {
		for _, w := range a.workloadsOfPod(pod) {
			if !isListed[w] {
				isListed[w] = true
				existing = append(existing, w)
			}
		}
	}
	return existing
}

func (a *objectAdmitter) workloadsOfPod(pod *model.Pod) []*kueue.Workload {
	namespace, name, _ := strings.Cut(pod.Name, "/")
	return a.ledger.WorkloadsOf(namespace, "Pod/"+name)
}

// newQueuedWorkload returns a workload of a member's object, as yet without pod sets.
func newQueuedWorkload(member *queueMember, room flavorRoom) *queueing.Workload {
	return &queueing.Workload{
		Namespace:     member.spec.NamespaceOrDefault(),
		Queue:         member.queue.Name,
		PriorityClass: member.queue.PriorityClass,
		HasPlace:      room.hasPlace,
	}
}

// decideOnWorkload decides on some members that are admitted together. If they are admitted already, they keep their flavors.
func (a *objectAdmitter) decideOnWorkload(members []*queueMember) queueing.Decision {
	w := newQueuedWorkload(members[0], a.room)
	for _, member := range members {
		w.PodSets = append(w.PodSets, member.podSet(member.admitted.Count))
	}
	if len(a.existing) > 0 {
		// The workload stands for the next existing Workload, or else it replaces that one.
		existing := a.existing[0]
		a.existing = a.existing[1:]
		if decision, isKept := a.ledger.KeepAdmission(w, existing); isKept {
			return decision
		}
		a.ledger.Withdraw(existing)
		if !existing.HasQuota() {
			w.Existing = existing
		}
		return a.admitRun(w, 1).Decision
	}
	if a.claimRunningPods(members) {
		return a.admissionOfRunning(members)
	}
	for _, member := range members {
		if member.running != nil {
			a.freeQuota(member, member.running.old)
		}
		if member.running != nil && member.queue.Unit == model.WholeWorkload {
			a.freeQuota(member, member.running.current) // Kueue admits a workload of another size anew.
		}
	}
	return a.admitRun(w, 1).Decision
}

// admitRun admits up to so many copies of a workload, and no more than have a place in a topology-aware flavor.
func (a *objectAdmitter) admitRun(w *queueing.Workload, limit int) queueing.Run {
	if len(a.room) == 0 {
		return a.ledger.AdmitRun(w, limit)
	}
	next := a.ledger.Peek(w)
	key := flavorsKey(next.Flavors())
	left := a.room[key]
	if left == 0 {
		return a.ledger.AdmitRun(w, limit)
	}
	run := a.ledger.AdmitRun(w, min(limit, left))
	a.room[key] -= run.Count
	return run
}

// claimRunningPods reports whether every member has running pods of its current template, which shows that Kueue has admitted the workload.
// If so, it also adds those pods to keptPods, so that a later workload of the same object does not count them again.
func (a *objectAdmitter) claimRunningPods(members []*queueMember) bool {
	for _, member := range members {
		if member.running == nil || len(member.running.old) > 0 || a.keptPods[member.runningKey()] >= len(member.running.current) {
			return false
		}
		if member.queue.Unit == model.WholeWorkload && len(member.running.current) < member.admitted.Count {
			return false
		}
	}
	for _, member := range members {
		a.keptPods[member.runningKey()] += member.admitted.Count
	}
	return true
}

func (m *queueMember) runningKey() runningKey {
	return runningKey{namespace: m.spec.NamespaceOrDefault(), workload: m.running.Workload, selector: m.running.Selector}
}

// admissionOfRunning returns the decision that Kueue has made on some members. Each of them must have a running pod.
func (a *objectAdmitter) admissionOfRunning(members []*queueMember) queueing.Decision {
	decision := queueing.Decision{AlreadyAdmitted: true}
	for _, member := range members {
		ofPod := a.ledger.AdmissionOf(a.podInQueue(member.running.current[0], member.queue.Name))
		decision.ClusterQueue = ofPod.ClusterQueue
		decision.Doubts = ofPod.Doubts
		decision.Assignments = append(decision.Assignments, ofPod.Assignments...)
	}
	return decision
}

// freeQuota gives back the quota of some of a member's pods, which stop.
func (a *objectAdmitter) freeQuota(member *queueMember, pods []index.PodOnNode) {
	for _, pod := range pods {
		if a.freedPods[pod.Pod] {
			continue
		}
		a.freedPods[pod.Pod] = true
		workloads := a.workloadsOfPod(pod.Pod)
		for _, w := range workloads {
			a.ledger.Withdraw(w)
		}
		if len(workloads) == 0 {
			a.ledger.FreeUnlisted(a.podInQueue(pod, member.queue.Name))
		}
	}
}
