package queueing

import (
	"slices"
	"sort"
)

// Run is some successive copies of a workload on which Kueue decides the same.
type Run struct {
	Decision
	Count int
}

// Peek decides on a workload, and takes no quota.
func (l *Ledger) Peek(w *Workload) Decision { return l.newCandidate(w).decide() }

// AdmitRun decides on the next copy of a workload, and on as many more as get the same decision, up to a limit in all.
// It takes the quota that they get. Its cost grows only with the logarithm of the limit.
func (l *Ledger) AdmitRun(w *Workload, limit int) Run {
	c := l.newCandidate(w)
	first := c.decide()
	if first.Refusal != nil {
		c.blockLaterWorkloads(first)
		return Run{Decision: first, Count: limit}
	}
	if first.NoPlace || first.Assignments == nil {
		return Run{Decision: first, Count: limit}
	}
	// Copies only ever use up their flavors, so once the decision has changed it does not change back.
	differsAfter := func(copies int) bool {
		taken := times(first.usage, copies)
		c.node.useAll(taken, 1)
		defer c.node.useAll(taken, -1)
		next := c.decide()
		return !first.PlacesAlike(next) || first.Borrows != next.Borrows
	}
	count := 1 + sort.Search(limit-1, func(i int) bool { return differsAfter(i + 1) })
	c.node.useAll(times(first.usage, count), 1)
	return Run{Decision: first, Count: count}
}

// PlacesAlike reports whether two decisions send their pods to the same nodes, and are equally sure.
func (d *Decision) PlacesAlike(other Decision) bool {
	bothAdmit := d.Refusal == nil && other.Refusal == nil
	equallySure := d.NoPlace == other.NoPlace && len(d.Doubts) == len(other.Doubts)
	return bothAdmit && equallySure && slices.Equal(d.Flavors(), other.Flavors())
}

// blockLaterWorkloads notes that a workload waits for quota at the head of a StrictFIFO queue.
func (c *candidate) blockLaterWorkloads(d Decision) {
	if _, waitsForQuota := d.Refusal.(QuotaShort); !waitsForQuota || !c.queue.StrictFIFO {
		return
	}
	highest, isBlocked := c.ledger.highestWaitingPriority[c.queue.Name]
	if !isBlocked || c.priority > highest {
		c.ledger.highestWaitingPriority[c.queue.Name] = c.priority
	}
}
