package queueing

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// candidate is a workload while Kueue's decision on it is worked out.
type candidate struct {
	*Workload
	kubeobject.Lookup
	ledger *Ledger
	// queue and node are nil until the ClusterQueue has been found.
	queue    *kueue.ClusterQueue
	node     *quotaNode
	flavors  map[string]*kueue.ResourceFlavor
	priority int32
	// requests has what one pod of each pod set takes.
	requests []amount.Map
}

// newCandidate finds a workload's queue and flavors. The result's node is nil if the workload does not get as far as the quota.
func (l *Ledger) newCandidate(w *Workload) *candidate {
	c := &candidate{Workload: w, Lookup: kubeobject.Lookup{Store: l.objects}, ledger: l}
	if !c.findQueue() {
		return c
	}
	hasFlavors := c.findFlavors()
	c.checkQueue()
	c.checkNamespace()
	c.findPriority()
	c.Use((*kueue.Workload)(nil))
	if c.queue.Cohort != "" {
		c.Use((*kueue.Cohort)(nil))
	}
	for _, set := range w.PodSets {
		c.requests = append(c.requests, requestsOf(set.Pod))
		if asksForDevicesByName(set) {
			c.Doubt(reason.NotEvaluated{Rule: "the quota of its claims and classes in ClusterQueue " + c.queue.Name})
		}
	}
	if hasFlavors && c.Refusal == nil {
		c.node = l.queues[c.queue.Name]
	}
	return c
}

// asksForDevicesByName reports whether pods have claims or classes. Only Kueue's configuration says which quota those count against.
func asksForDevicesByName(set PodSet) bool {
	requests, _ := set.Pod.Totals()
	for name := range requests {
		if amount.IsClass(string(name)) {
			return true
		}
	}
	return len(set.Pod.Spec.Claims) > 0
}

// refuse keeps the first cause.
func (c *candidate) refuse(cause reason.Cause) {
	if c.Refusal == nil {
		c.Refusal = cause
	}
}

func (c *candidate) findQueue() bool {
	local := kubeobject.Require[*kueue.LocalQueue](&c.Lookup, c.Namespace, c.Queue)
	if local == nil {
		return false
	}
	if local.StopPolicy != "" {
		c.refuse(QueueStopped{Kind: local.Kind(), Name: local.Name, Policy: local.StopPolicy})
	}
	c.queue = kubeobject.Require[*kueue.ClusterQueue](&c.Lookup, "", local.ClusterQueue)
	return c.queue != nil
}

// findFlavors reports whether all of the queue's flavors are known. A queue that lacks one admits nothing.
func (c *candidate) findFlavors() bool {
	c.flavors = map[string]*kueue.ResourceFlavor{}
	complete := true
	for _, group := range c.queue.ResourceGroups {
		for _, name := range group.Flavors {
			flavor := kubeobject.Require[*kueue.ResourceFlavor](&c.Lookup, "", name)
			if flavor == nil {
				complete = false
				continue
			}
			c.flavors[name] = flavor
			if flavor.Topology != "" && c.ledger.topology(flavor.Topology) == nil {
				c.Doubt(reason.ObjectNotGiven{Kind: "Topology", Name: flavor.Topology})
			}
		}
	}
	return complete
}

func (c *candidate) checkQueue() {
	switch {
	case c.queue.StopPolicy != "":
		c.refuse(QueueStopped{Kind: c.queue.Kind(), Name: c.queue.Name, Policy: c.queue.StopPolicy})
	case c.ledger.queues[c.queue.Name].inCycle:
		c.refuse(CohortCycle{ClusterQueue: c.queue.Name})
	case c.queue.Status.InactiveBecause != "":
		c.refuse(QueueInactive{ClusterQueue: c.queue.Name, Message: c.queue.Status.InactiveBecause})
	case c.Existing != nil && c.Existing.Deactivated:
		c.refuse(WorkloadDeactivated{Workload: c.Existing.Name})
	}
}

func (c *candidate) checkNamespace() {
	namespaceLabels := labels.Set{corev1.LabelMetadataName: c.Namespace}
	requirements, _ := c.queue.Namespaces.Requirements()
	readsOtherLabel := func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName }
	if slices.ContainsFunc(requirements, readsOtherLabel) {
		namespace := kubeobject.Require[*kubeobject.Namespace](&c.Lookup, "", c.Namespace)
		if namespace == nil {
			return
		}
		namespaceLabels = namespace.Labels
	}
	if !c.queue.Namespaces.Matches(namespaceLabels) {
		c.refuse(NamespaceNotSelected{ClusterQueue: c.queue.Name, Namespace: c.Namespace})
	}
}

// findPriority takes the priority from the workload's class, or else from its first pod set that has a priority.
// If the class is missing, the lookup records that. The workload then gets the highest priority,
// so that it is never refused because of a priority that Headroom does not know.
func (c *candidate) findPriority() {
	switch {
	case c.PriorityClass != "":
		c.priority = math.MaxInt32
		if class := kubeobject.Require[*kueue.WorkloadPriorityClass](&c.Lookup, "", c.PriorityClass); class != nil {
			c.priority = class.Value
		}
	case c.Existing != nil:
		c.priority = c.Existing.Priority
	default:
		hasClass := func(set PodSet) bool { return set.Pod.Spec.PriorityClass != "" }
		first := c.PodSets[max(0, slices.IndexFunc(c.PodSets, hasClass))]
		c.priority = ptr.Deref(first.Pod.Spec.Priority, math.MaxInt32)
	}
}

// decide says what Kueue would do with the workload, as the ledger stands. It changes neither the ledger nor the candidate.
func (c *candidate) decide() Decision {
	d := Decision{Refusal: c.Refusal}
	if c.node != nil {
		d = c.assignFlavors()
		c.checkOrder(&d)
		c.noteAdmissionChecks(&d)
	}
	if c.queue != nil {
		d.ClusterQueue = c.queue.Name
	}
	d.Doubts = slices.Concat(c.Doubts, d.Doubts)
	if d.Refusal != nil {
		return Decision{ClusterQueue: d.ClusterQueue, Refusal: d.Refusal}
	}
	return d
}

// checkOrder refuses or doubts a workload that has quota, if workloads that wait come first.
func (c *candidate) checkOrder(d *Decision) {
	if d.Refusal != nil {
		return
	}
	if c.queue.StrictFIFO {
		c.checkStrictFIFO(d)
	}
	if !d.Borrows {
		return
	}
	// Kueue serves a workload that does not borrow before one that does, and fair sharing has an order of its own.
	fairSharing := c.queue.Status.FairSharing
	for _, other := range c.node.otherQueues() {
		hasPending := len(c.ledger.pending[other.queue.Name]) > 0 || c.ledger.hasStatusOnlyPending(other.queue)
		if hasPending && (fairSharing || other.queue.StrictFIFO) && sharesQuota(other.queue, d.usage) {
			d.Doubts = append(d.Doubts, OthersMayComeFirst{ClusterQueue: other.queue.Name, FairSharing: fairSharing})
			return
		}
	}
}

func sharesQuota(queue *kueue.ClusterQueue, usage kueue.Amounts) bool {
	for key := range usage {
		if _, hasQuota := queue.Quotas[key]; hasQuota {
			return true
		}
	}
	return false
}

// hasStatusOnlyPending reports whether a queue's status counts more waiting workloads than the files have.
func (l *Ledger) hasStatusOnlyPending(queue *kueue.ClusterQueue) bool {
	return !l.hasAllWorkloads() && queue.Status.PendingWorkloads > len(l.pending[queue.Name])
}

func (c *candidate) checkStrictFIFO(d *Decision) {
	name := c.queue.Name
	pending := c.ledger.remaining(c.ledger.pending[name])
	if c.queue.UsageBasedOrder {
		if len(pending) > 0 || c.ledger.hasStatusOnlyPending(c.queue) {
			d.Doubts = append(d.Doubts, OthersMayComeFirst{ClusterQueue: name, FairSharing: true})
		}
		return
	}
	ahead := slices.DeleteFunc(pending, func(other *kueue.Workload) bool { return !c.comesAfter(other) })
	highestWaitingPriority, isBlocked := c.ledger.highestWaitingPriority[name]
	switch {
	case len(ahead) > 0:
		head := slices.MinFunc(ahead, byPlaceInLine)
		d.Refusal = BehindEarlierWorkload{ClusterQueue: name, Workload: head.Namespace + "/" + head.Name}
	case isBlocked && highestWaitingPriority >= c.priority:
		d.Refusal = BehindEarlierWorkload{ClusterQueue: name}
	case c.ledger.hasStatusOnlyPending(c.queue):
		d.Doubts = append(d.Doubts, OthersMayComeFirst{ClusterQueue: name})
	}
}

func byPlaceInLine(a, b *kueue.Workload) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created))
}

// comesAfter reports whether the workload is behind another one in line.
func (c *candidate) comesAfter(other *kueue.Workload) bool {
	if other.Priority != c.priority {
		return other.Priority > c.priority
	}
	return c.Existing == nil || other.Created.Before(c.Existing.Created)
}

// noteAdmissionChecks doubts a workload for each check that applies to its flavors. A check may also add nodes, or choose another cluster.
func (c *candidate) noteAdmissionChecks(d *Decision) {
	assigned := d.Flavors()
	isAssigned := func(flavor string) bool { return slices.Contains(assigned, flavor) }
	for _, check := range c.queue.AdmissionChecks {
		if len(check.Flavors) == 0 || slices.ContainsFunc(check.Flavors, isAssigned) {
			d.MayGetRoom = AdmissionCheckPending{Check: check.Name}
			d.Doubts = append(d.Doubts, d.MayGetRoom)
		}
	}
}
