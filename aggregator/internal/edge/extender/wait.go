package extender

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// The waits of one call add up to less than the httpTimeout that we ship.
const (
	bindingWait = 500 * time.Millisecond
	watchWait   = 50 * time.Millisecond
	reportWait  = time.Second
)

// shortQueue is the number of pods whose waits together are no longer than the scheduler's own longest backoff.
const shortQueue = 10

// filteredPod is a pod that passed filter at a time.
type filteredPod struct {
	pod *cluster.Pod
	at  time.Time
}

// filterWhenCurrent waits briefly for changes that the scheduler knows of and the fleet does not have yet.
// It takes the outcome of the first attempt, and returns that of the last attempt.
func (e *Extender) filterWhenCurrent(ctx context.Context, args *extenderArgs, outcome *filterOutcome) (_ *filterOutcome, err error) {
	// The scheduler may be the first to know that a pod has ended, or that the node of a hold is lost.
	if !outcome.anyNodePasses() && outcome.watchMayEndRefusal() {
		onlyReportHelps := func(latest *filterOutcome) bool { return latest.awaitsReport }
		outcome, err = e.retryFilter(ctx, args, outcome, &e.watchBudget, watchWait, onlyReportHelps)
		if err != nil {
			return nil, err
		}
	}

	// The scheduler retries a pod that finds no node only on a cluster event, and a report is no such event.
	if !outcome.anyNodePasses() && outcome.awaitsReport {
		reportCame := func(latest *filterOutcome) bool { return !latest.awaitsReport }
		return e.retryFilter(ctx, args, outcome, &e.reportBudget, reportWait, reportCame)
	}
	return outcome, nil
}

// watchMayEndRefusal reports whether an event of the watch could let a node pass. Every node must have been refused.
func (o *filterOutcome) watchMayEndRefusal() bool {
	isTemporary := func(refusal *placement.Finding) bool { return !refusal.Refusal.Permanent }
	return o.HasPlace() || slices.ContainsFunc(o.enforced, isTemporary)
}

// awaitPreviousPod waits until the node of the last filtered pod is known, if that could change the outcome for the next pod.
// The scheduler asks about the next pod while the previous one is still being bound.
// A pod is noted in lastFiltered only if its own outcome depended on other pods, so a fleet without exporters causes no wait.
func (e *Extender) awaitPreviousPod(ctx context.Context, next *cluster.Pod) {
	previous := e.lastFiltered.Load()
	if previous == nil || previous.pod.ObjectUID == next.ObjectUID {
		return
	}
	deadline := previous.at.Add(bindingWait)
	placed := func() bool { return e.scheduling.Placed(previous.pod) }
	if time.Now().After(deadline) || placed() {
		return
	}
	screening, err := e.newScreening(next)
	if err == nil && (screening.Managed() || screening.HoldCount() > 0) {
		e.metrics.bindingWaits.Inc()
		e.cluster.Await(ctx, deadline, placed)
	}
}

// retryFilter filters again after each change to the cluster, until a node passes, giveUp returns true, or the timeout
// has passed. It returns the latest outcome, which is the given one if there was no time for another attempt.
func (e *Extender) retryFilter(
	ctx context.Context, args *extenderArgs, outcome *filterOutcome,
	budget *waitBudget, timeout time.Duration, giveUp func(*filterOutcome) bool,
) (_ *filterOutcome, err error) {
	done := false
	attempt := func() bool {
		outcome, err = e.filterNodes(ctx, args)
		done = err != nil || outcome.anyNodePasses() || giveUp(outcome)
		return done
	}
	end := time.Now().Add(timeout)
	// A wait is not charged while it delays few other pods. A pod's last attempt after a burst is the one that counts,
	// and by then the burst has spent the budget.
	e.cluster.Await(ctx, end, func() bool { return !e.waitDelaysFewPods(args.pod) || attempt() })
	left := time.Until(end)
	if !done && left > 0 {
		budget.spend(left, func(deadline time.Time) { e.cluster.Await(ctx, deadline, attempt) })
	}
	return outcome, err
}

// waitDelaysFewPods reports whether few pods wait for a node, and the scheduler has tried all of them but this pod.
func (e *Extender) waitDelaysFewPods(pod *cluster.Pod) bool {
	waiting, few := e.cluster.Unscheduled(shortQueue)
	if !few {
		return false
	}
	for _, other := range waiting {
		tried := other.Reason != "" || e.scheduling.Placed(other)
		if !tried && other.ObjectUID != pod.ObjectUID {
			return false
		}
	}
	return true
}
