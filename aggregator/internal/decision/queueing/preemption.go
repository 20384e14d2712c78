package queueing

import "github.com/headroom/headroom/aggregator/internal/model/kueue"

// Headroom does not choose Kueue's victims. This file finds the most that preemption could free,
// so that a workload is said to wait only if no choice of victims would admit it.

// mayClaim reports whether the queue has a right to an amount that others are using.
// It has one to its own quota and to that of its nearer cohorts, and to more only if it may preempt while it borrows.
func (c *candidate) mayClaim(key kueue.FlavorResource, need int64) bool {
	return need <= c.node.total[key] || c.fitsBelowRootCohort(key, need) || c.mayPreemptWhileBorrowing()
}

// fitsBelowRootCohort reports whether an amount is within the unused quota of the queue, or of a cohort below the root.
func (c *candidate) fitsBelowRootCohort(key kueue.FlavorResource, need int64) bool {
	return c.node.lender(key, need).parent != nil
}

func (c *candidate) mayPreemptWhileBorrowing() bool {
	policies := c.queue.Preemption
	return policies.BorrowWithinCohort != "" || c.queue.Status.FairSharing && policies.ReclaimWithinCohort != ""
}

// preemptionMayFree reports whether an amount would be available without all workloads that the queue's policies let this one preempt.
func (c *candidate) preemptionMayFree(key kueue.FlavorResource, need int64) bool {
	if c.queue.Preemption == (kueue.Preemption{}) {
		return false
	}
	own := c.preemptible(c.node, key, c.queue.Preemption.WithinClusterQueue)
	c.node.use(key, -own)
	defer c.node.use(key, own)
	if c.fitsBelowRootCohort(key, need) || c.mayPreemptWhileBorrowing() {
		for other, held := range c.reclaimable(key) {
			other.use(key, -held)
			defer other.use(key, held)
		}
	}
	return need <= c.node.available(key)
}

// mayPreemptForRoom reports whether the workload may preempt any workload that uses the same flavors, to get that one's nodes.
func (c *candidate) mayPreemptForRoom(usage kueue.Amounts) bool {
	if c.queue.Preemption == (kueue.Preemption{}) {
		return false
	}
	for key := range usage {
		if c.preemptible(c.node, key, c.queue.Preemption.WithinClusterQueue) > 0 || len(c.reclaimable(key)) > 0 {
			return true
		}
	}
	return false
}

// reclaimable returns how much the workload may preempt in each other queue of its tree. It may preempt only in queues that borrow.
func (c *candidate) reclaimable(key kueue.FlavorResource) map[*quotaNode]int64 {
	amounts := map[*quotaNode]int64{}
	for _, other := range c.node.otherQueues() {
		if other.used[key] <= other.total[key] {
			continue
		}
		if held := c.preemptible(other, key, c.queue.Preemption.ReclaimWithinCohort); held > 0 {
			amounts[other] = held
		}
	}
	return amounts
}

// preemptible returns how much is held by the workloads of a queue that a policy lets this workload preempt.
// It includes the quota of the workloads that were not given, whose priorities are unknown.
func (c *candidate) preemptible(queue *quotaNode, key kueue.FlavorResource, policy string) int64 {
	if policy == "" {
		return 0
	}
	held := c.ledger.statusOnlyUsage[queue.queue.Name][key]
	for _, other := range c.ledger.admitted[queue.queue.Name] {
		if !c.ledger.withdrawn[other] && c.outranks(other, policy) {
			held += other.Admission.Usage[key]
		}
	}
	return held
}

func (c *candidate) outranks(other *kueue.Workload, policy string) bool {
	if policy == "Any" || other.Priority < c.priority {
		return true
	}
	isNewer := c.Existing != nil && other.Created.After(c.Existing.Created)
	return policy == "LowerOrNewerEqualPriority" && other.Priority == c.priority && isNewer
}
