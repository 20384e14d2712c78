package queueing

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Ledger has the quota of a cluster's queues and who holds it, as a request's workloads are admitted one after another.
// It is not safe for concurrent use.
type Ledger struct {
	objects    *kubeobject.Store
	topologies []*network.Topology
	// The keys of queues, admitted, pending, statusOnlyUsage and highestWaitingPriority are the names of ClusterQueues.
	queues   map[string]*quotaNode
	admitted map[string][]*kueue.Workload
	pending  map[string][]*kueue.Workload
	// statusOnlyUsage has the quota that a queue's status counts, and that no known Workload holds.
	statusOnlyUsage map[string]kueue.Amounts
	// highestWaitingPriority has the highest priority among the request's own workloads that wait in a StrictFIFO queue.
	highestWaitingPriority map[string]int32

	// byOwner has the Workloads that have not finished, by their namespace and the KIND/NAME of an owner.
	byOwner map[kubeobject.Meta][]*kueue.Workload
	// withdrawn has the Workloads that the request replaces. They hold no quota and no place in line.
	withdrawn map[*kueue.Workload]bool
	// ignoredResources is nil until a workload requests a resource that its queue does not cover.
	ignoredResources map[string]bool
}

// NewLedger sums the quota that is in use. Its cost grows with the number of queues and Workloads.
func NewLedger(objects *kubeobject.Store, topologies []*network.Topology) *Ledger {
	l := &Ledger{
		objects:                objects,
		topologies:             topologies,
		queues:                 buildQuotaTrees(objects),
		admitted:               map[string][]*kueue.Workload{},
		pending:                map[string][]*kueue.Workload{},
		statusOnlyUsage:        map[string]kueue.Amounts{},
		highestWaitingPriority: map[string]int32{},
		byOwner:                map[kubeobject.Meta][]*kueue.Workload{},
		withdrawn:              map[*kueue.Workload]bool{},
	}
	for w := range kubeobject.List[*kueue.Workload](objects, "") {
		if !w.Finished() {
			l.addWorkload(w)
		}
	}
	if !l.hasAllWorkloads() {
		l.addStatusOnlyUsage()
	}
	return l
}

func (l *Ledger) hasAllWorkloads() bool {
	return l.objects.Coverage(new(kueue.Workload).Kind()) != kubeobject.FromFiles
}

func (l *Ledger) addWorkload(w *kueue.Workload) {
	for _, owner := range append(slices.Clip(w.Owners), w.Kind()+"/"+w.Name) {
		key := kubeobject.Meta{Namespace: w.Namespace, Name: owner}
		l.byOwner[key] = append(l.byOwner[key], w)
	}
	if w.HasQuota() {
		queue := w.Admission.ClusterQueue
		l.admitted[queue] = append(l.admitted[queue], w)
		l.use(queue, w.Admission.Usage, 1)
		return
	}
	local := kubeobject.Get[*kueue.LocalQueue](l.objects, w.Namespace, w.Queue)
	if w.IsPending() && local != nil && local.StopPolicy == "" {
		l.pending[local.ClusterQueue] = append(l.pending[local.ClusterQueue], w)
	}
}

// addStatusOnlyUsage raises each queue's usage to what its status says, for files that have only some Workloads, or none.
func (l *Ledger) addStatusOnlyUsage() {
	for name, node := range l.queues {
		statusOnlyUsage := kueue.Amounts{}
		for key, reserved := range node.queue.Status.Reserved {
			statusOnlyUsage[key] = max(0, reserved-node.used[key])
		}
		l.statusOnlyUsage[name] = statusOnlyUsage
		l.use(name, statusOnlyUsage, 1)
	}
}

// use takes some of a queue's quota, with a sign of 1, or gives it back, with a sign of -1.
func (l *Ledger) use(clusterQueue string, usage kueue.Amounts, sign int64) {
	if node := l.queues[clusterQueue]; node != nil && !node.inCycle {
		node.useAll(usage, sign)
	}
}

// WorkloadsOf returns the Workloads of an object that have not finished. owner is KIND/NAME, and may name a Workload.
func (l *Ledger) WorkloadsOf(namespace, owner string) []*kueue.Workload {
	return l.byOwner[kubeobject.Meta{Namespace: namespace, Name: owner}]
}

// Withdraw frees the quota, or the place in line, of a Workload that the request replaces.
func (l *Ledger) Withdraw(w *kueue.Workload) {
	if w.HasQuota() && !l.withdrawn[w] {
		l.use(w.Admission.ClusterQueue, w.Admission.Usage, -1)
	}
	l.withdrawn[w] = true
}

// remaining returns some Workloads without those that have been withdrawn.
func (l *Ledger) remaining(workloads []*kueue.Workload) []*kueue.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *kueue.Workload) bool { return l.withdrawn[w] })
}

// times returns the usage of several like workloads.
func times(usage kueue.Amounts, count int) kueue.Amounts {
	product := maps.Clone(usage)
	for key, each := range usage {
		product[key] = multiply(each, count)
	}
	return product
}

// multiply returns an amount times a count, or amount.Max if that is less.
func multiply(each int64, count int) int64 {
	if count > 0 && each > amount.Max/int64(count) {
		return amount.Max
	}
	return each * int64(count)
}
