package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
)

// This file has the sentences of work that waits to start.

var pendingTitles = map[pending.Cause]string{
	pending.NoPlace:         "no place",
	pending.KubeletsReject:  "kubelets would reject it",
	pending.Quota:           "waits for quota",
	pending.EarlierWorkload: "behind an earlier workload",
	pending.AdmissionCheck:  "waits for an admission check",
	pending.Inadmissible:    "inadmissible",
	pending.Preemption:      "waits for preemption",
	pending.Gated:           "scheduling gates",
	pending.Suspended:       "suspended",
	pending.WouldStart:      "would start",
	pending.Undecided:       "undecided",
}

// PendingTitle returns a cause in a few words.
func PendingTitle(c pending.Cause) string { return pendingTitles[c] }

// Pending says why some work waits, in whole sentences.
func Pending(work *pending.Work) string {
	switch {
	case work.Cause == pending.Suspended && work.Queue == nil:
		return "Its owner has suspended it, and it is in no queue. Once it is resumed, " + obstacle(work, work.OnceResumed) + "."
	case work.Cause == pending.Suspended:
		return "Its owner has suspended it. Once it is resumed, " + obstacle(work, work.OnceResumed) + "."
	case work.Queue != nil:
		return "In queue " + work.Queue.LocalQueue + ", " + obstacle(work, work.Cause) + "."
	case work.AdmittedBy != "":
		return "It has quota in ClusterQueue " + work.AdmittedBy + ", and " + obstacle(work, work.Cause) + "."
	}
	clause := obstacle(work, work.Cause)
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}

// obstacle returns a clause that says what is in the way of some work.
func obstacle(work *pending.Work, c pending.Cause) string {
	advice := work.Advice
	switch {
	case work.Invalid != nil:
		return "no advice can be given on it: " + work.Invalid.Error()
	case c == pending.Gated:
		return "the scheduler ignores its pods while they have the scheduling gates " + strings.Join(work.Gates, ", ")
	case work.Queue != nil && (c == pending.NoPlace || c == pending.KubeletsReject):
		return Queue(work.Queue) + ": " + mainRefusal(advice)
	case work.Queue != nil && (c == pending.WouldStart || work.Queue.State != placement.WouldStart):
		return Queue(work.Queue)
	case c == pending.NoPlace && len(advice.Placements) > 0:
		return fmt.Sprintf("there is no place for %d of its pods: %s", advice.Unplaced, mainRefusal(advice))
	case c == pending.NoPlace:
		return "no node can take it: " + mainRefusal(advice)
	case c == pending.WouldStart:
		return "it would start"
	case c == pending.Preemption:
		return "it needs the scheduler to make room: " + mainDoubt(advice)
	}
	return "it may fail: " + mainDoubt(advice)
}

func mainRefusal(advice *placement.Advice) string {
	for _, gang := range advice.Gangs {
		if gang.Refusal != nil && (len(gang.Refusal.Blocking) > 0 || len(advice.Rejections) == 0) {
			return Gang(gang)
		}
	}
	if len(advice.Rejections) == 0 {
		return "the fleet has no nodes"
	}
	first := advice.Rejections[0]
	refusal := Refusal(first.Refusal, "the best")
	if len(advice.Rejections) == 1 {
		return refusal
	}
	// The commonest refusal need not be the one to act on, so the sentence must not pass for the whole cause.
	second := advice.Rejections[1]
	return fmt.Sprintf("%s (on %s), or %s (on %s)",
		refusal, counted(first.NodeCount, "node"), Refusal(second.Refusal, "the best"), counted(second.NodeCount, "node"))
}

func mainDoubt(advice *placement.Advice) string {
	for _, p := range advice.Placements {
		if len(p.Doubts) > 0 {
			return Doubt(p.Doubts[0])
		}
	}
	if advice.Unplaced > 0 {
		return mainRefusal(advice)
	}
	return strings.Join(Warnings(advice.Warnings), "; ")
}

// PendingRemedy says what would let some work start, in whole sentences.
func PendingRemedy(work *pending.Work) string {
	switch work.Cause {
	case pending.NoPlace:
		return placeRemedy(work.Advice)
	case pending.KubeletsReject:
		return "Kueue counts only the nodes' totals. " + placeRemedy(work.Advice)
	case pending.Quota:
		short, _ := work.Queue.Refusal.(queueing.QuotaShort)
		return quotaRemedy(short)
	case pending.EarlierWorkload:
		return "The earlier workload starts or is deleted, or this one gets a higher priority."
	case pending.AdmissionCheck:
		return "The admission check's controller reports that the check is ready. The Workload's status has that controller's message."
	case pending.Inadmissible:
		return "Change the queue or the workload, since waiting does not help."
	case pending.Preemption:
		return "The evicted pods end."
	case pending.Gated:
		return "The controller that added the gates removes them."
	case pending.Suspended:
		return "The workload's owner resumes the workload."
	case pending.WouldStart:
		return "The workload's controller, queue or scheduler tries again. " +
			"If the workload goes on waiting, the cause is something that Headroom was not given."
	}
	return "Headroom cannot tell. 'kubectl describe' shows its events."
}

func placeRemedy(advice *placement.Advice) string {
	miss := advice.NearestMiss
	if miss == nil || len(miss.Smaller)+len(miss.PodsToFree) == 0 {
		return "Add nodes that suit the workload, or change the workload's requests."
	}
	return "The nearest miss: " + NearestMiss(miss) + "."
}

// quotaRemedy names the first flavor whose quota could ever be enough, or else the first flavor.
func quotaRemedy(short queueing.QuotaShort) string {
	shortages := short.Shortages.Items()
	for _, s := range shortages {
		if s.Need <= s.Most {
			const format = "Other workloads give back %s of %s in flavor %s, or the quota grows by as much."
			return fmt.Sprintf(format, amount.Format(s.Resource, s.Need-s.Available), s.Resource, s.Flavor)
		}
	}
	s := shortages[0]
	const format = "Raise the quota of %s in flavor %s to at least %s, or ask for less."
	return fmt.Sprintf(format, s.Resource, s.Flavor, amount.Format(s.Resource, s.Need))
}

// PendingWarnings says what a list of waiting work leaves out.
func PendingWarnings(list *pending.List) []string {
	var warnings []string
	if list.PodsUnknown {
		warnings = append(warnings, "nothing is known of waiting pods, since no cluster is watched and no pod was given; use --kubeconfig, or --from with pods")
	}
	if list.UnlistedWorkloads > 0 {
		warnings = append(warnings, "the files lack "+counted(list.UnlistedWorkloads, "Workload")+" that the ClusterQueues count as pending")
	}
	if list.WatchFault != nil {
		warnings = append(warnings, "the list may be incomplete or out of date: "+list.WatchFault.Error())
	}
	if list.Watching {
		warnings = append(warnings, "suspended workloads that are in no queue are not listed from a cluster; 'headroom why' explains one by its name")
	}
	return warnings
}
