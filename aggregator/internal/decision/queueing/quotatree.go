package queueing

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
)

// maxQuota bounds a sum of quotas, so that many queues with huge quotas cannot overflow it.
const maxQuota = 1 << 60

// quotaNode is a ClusterQueue or a cohort. A node keeps what its lending limit withholds, and pools the rest in its parent.
type quotaNode struct {
	// queue is nil for a cohort.
	queue  *kueue.ClusterQueue
	quotas map[kueue.FlavorResource]kueue.Quota
	parent *quotaNode
	// height is 0 for a ClusterQueue. A cohort is one higher than its highest child.
	height   int
	children []*quotaNode
	// inCycle is set on a node that has no root, because its chain of parents is a cycle.
	inCycle bool

	// total is the node's own quota and what its children pool. used is how much of that total is taken, or borrowed beyond it.
	total kueue.Amounts
	used  kueue.Amounts
}

// buildQuotaTrees returns the node of each ClusterQueue, by name. A cohort that is only named exists too, with no quota of its own.
func buildQuotaTrees(objects *kubeobject.Store) map[string]*quotaNode {
	cohorts := map[string]*quotaNode{}
	cohortNamed := func(name string) *quotaNode {
		if cohorts[name] == nil {
			cohorts[name] = &quotaNode{inCycle: true}
		}
		return cohorts[name]
	}
	join := func(child *quotaNode, cohort string) {
		if cohort != "" {
			child.parent = cohortNamed(cohort)
			child.parent.children = append(child.parent.children, child)
		}
	}
	for cohort := range kubeobject.List[*kueue.Cohort](objects, "") {
		node := cohortNamed(cohort.Name)
		node.quotas = cohort.Quotas
		join(node, cohort.Parent)
	}
	queues := map[string]*quotaNode{}
	for queue := range kubeobject.List[*kueue.ClusterQueue](objects, "") {
		node := &quotaNode{queue: queue, quotas: queue.Quotas, inCycle: true}
		queues[queue.Name] = node
		join(node, queue.Cohort)
	}
	for _, nodes := range []map[string]*quotaNode{cohorts, queues} {
		for _, node := range nodes {
			if node.parent == nil {
				node.sumQuotas()
			}
		}
	}
	return queues
}

// sumQuotas sets the totals and the heights of a node and of all nodes below it.
func (n *quotaNode) sumQuotas() {
	n.inCycle = false
	n.used = kueue.Amounts{}
	n.total = kueue.Amounts{}
	for key, quota := range n.quotas {
		n.total[key] = quota.Nominal
	}
	for _, child := range n.children {
		child.sumQuotas()
		n.height = max(n.height, child.height+1)
		for key, total := range child.total {
			n.total[key] = min(maxQuota, n.total[key]+total-child.withheld(key))
		}
	}
}

// withheld returns the part of the node's total that it does not lend.
func (n *quotaNode) withheld(key kueue.FlavorResource) int64 {
	limit := n.quotas[key].LendingLimit
	if limit == nil {
		return 0
	}
	return max(0, n.total[key]-*limit)
}

// withheldAndUnused returns what the node can take without drawing on its parent.
func (n *quotaNode) withheldAndUnused(key kueue.FlavorResource) int64 {
	return max(0, n.withheld(key)-n.used[key])
}

// use takes quota, or gives it back if the amount is negative. What a node withholds is taken first.
func (n *quotaNode) use(key kueue.FlavorResource, amount int64) {
	drawnBefore := max(0, n.used[key]-n.withheld(key))
	n.used[key] += amount
	drawnAfter := max(0, n.used[key]-n.withheld(key))
	if n.parent != nil {
		n.parent.use(key, drawnAfter-drawnBefore)
	}
}

// useAll takes some quota, with a sign of 1, or gives it back, with a sign of -1.
func (n *quotaNode) useAll(usage kueue.Amounts, sign int64) {
	for key, amount := range usage {
		n.use(key, sign*amount)
	}
}

// available returns how much more the node can take. The result is negative if more is in use than the quotas allow.
func (n *quotaNode) available(key kueue.FlavorResource) int64 {
	unused := n.total[key] - n.used[key]
	if n.parent == nil {
		return unused
	}
	available := n.withheldAndUnused(key) + n.parent.available(key)
	if limit := n.quotas[key].BorrowingLimit; limit != nil {
		return min(available, unused+*limit)
	}
	return available
}

// most returns how much the node could take if no quota were in use.
func (n *quotaNode) most(key kueue.FlavorResource) int64 {
	if n.parent == nil {
		return n.total[key]
	}
	most := n.withheld(key) + n.parent.most(key)
	if limit := n.quotas[key].BorrowingLimit; limit != nil {
		return min(most, n.total[key]+*limit)
	}
	return most
}

// lender returns the lowest node, from this one up, that has an amount within its own total. If none has, it returns the root.
func (n *quotaNode) lender(key kueue.FlavorResource, amount int64) *quotaNode {
	if n.parent == nil || n.used[key]+amount <= n.total[key] {
		return n
	}
	return n.parent.lender(key, amount-n.withheldAndUnused(key))
}

// otherQueues returns the other ClusterQueues of the node's tree.
func (n *quotaNode) otherQueues() []*quotaNode {
	root := n
	for root.parent != nil {
		root = root.parent
	}
	var queues []*quotaNode
	waiting := []*quotaNode{root}
	for len(waiting) > 0 {
		next := waiting[0]
		waiting = append(waiting[1:], next.children...)
		if next.queue != nil && next != n {
			queues = append(queues, next)
		}
	}
	return queues
}
