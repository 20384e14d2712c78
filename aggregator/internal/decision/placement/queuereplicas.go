package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file admits the replicas of a Deployment, each of which is a workload of its own.

// admitReplicas decides on the replicas that have yet to start. Replicas that get different decisions get different specs.
func (a *objectAdmitter) admitReplicas(member *queueMember) {
	running := member.running
	if running == nil {
		running = &runningWorkload{Update: &model.Update{}}
	}
	if running.ScalesToZero {
		a.freeQuota(member, slices.Concat(running.current, running.old))
		member.results = []*model.PodSpec{member.spec}
		return
	}
	kept := len(running.current)
	if kept >= member.admitted.Count {
		added := a.addAdmission(a.admissionOfRunning([]*queueMember{member}), member)
		added.isPerPod = true
		a.freeQuota(member, slices.Concat(running.current[member.admitted.Count:], running.old))
		return
	}
	runs := a.replicaRuns(member, running)
	firstReplica := 0
	for i, run := range runs {
		if len(runs) > 1 && len(running.old) > 0 {
			// The planner follows the rollout only for the first run, and has stopped all old pods by the next.
			run.Doubts = append(slices.Clip(run.Doubts), reason.NotEvaluated{Rule: "a rollout whose new pods get different flavors"})
		}
		added := a.addAdmission(run.Decision, member)
		added.isPerPod = true
		if len(runs) == 1 {
			return
		}
		part := added.specs[0]
		part.isPartial = true
		part.spec.Elastic = nil
		part.spec.Count = run.Count
		if i == 0 {
			part.spec.Count += kept
		} else {
			part.firstReplica = firstReplica + running.FirstOrdinal
			part.spec.Update = nil
		}
		firstReplica += part.spec.Count
	}
}

// replicaRuns returns Kueue's decisions on the new replicas, in order. An old pod frees its quota when the rollout stops it.
func (a *objectAdmitter) replicaRuns(member *queueMember, running *runningWorkload) []queueing.Run {
	w := newQueuedWorkload(member, a.room)
	w.PodSets = []queueing.PodSet{member.podSet(1)}
	// The new replicas stand for the pods that wait, so those pods' Workloads must not count as well.
	for _, pod := range running.waiting {
		for _, existing := range a.workloadsOfPod(pod) {
			a.ledger.Withdraw(existing)
			if w.Existing == nil || existing.Created.Before(w.Existing.Created) {
				w.Existing = existing
			}
		}
	}
	var runs []queueing.Run
	replicas := member.admitted.Count
	old := running.old
	for available := len(running.current); available < replicas; {
		stopped := max(0, len(old)-running.oldPodsKept(replicas, available))
		a.freeQuota(member, old[:stopped])
		old = old[stopped:]
		limit := replicas - available
		if len(old) > 0 {
			limit = 1
		}
		run := a.admitRun(w, limit)
		if run.Refusal != nil {
			// The rollout stalls, so no more old pods stop.
			run.Count = replicas - available
		}
		available += run.Count
		if last := len(runs) - 1; last >= 0 && runs[last].PlacesAlike(run.Decision) {
			runs[last].Count += run.Count
			runs[last].Borrows = runs[last].Borrows || run.Borrows
		} else {
			runs = append(runs, run)
		}
	}
	return runs
}
