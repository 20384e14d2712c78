package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the sentences of Kueue's queues.

// Queue says what Kueue would do with some of a workload's pods.
func Queue(q *placement.QueueAdvice) string {
	pods := counted(q.Pods, "pod")
	switch q.State {
	case placement.WouldStart:
		if q.AlreadyAdmitted {
			return pods + " already admitted" + quotaSource(q)
		}
		return pods + " would start" + quotaSource(q)
	case placement.WaitsForQuota:
		return pods + " would wait for quota: " + cause(q.Refusal)
	case placement.WaitsForEarlierWorkload:
		return pods + " would wait: " + cause(q.Refusal)
	case placement.HasNoPlace:
		return pods + " would have quota" + quotaSource(q) + ", but no place"
	case placement.KubeletsReject:
		return pods + " would be admitted" + quotaSource(q) + ", to nodes that have room in total but whose kubelets would reject a pod"
	case placement.Inadmissible:
		return pods + " would not be admitted: " + cause(q.Refusal)
	}
	var doubts []string
	for _, doubt := range q.Doubts {
		doubts = append(doubts, Doubt(doubt))
	}
	return pods + " may be admitted" + quotaSource(q) + ": " + strings.Join(doubts, "; ")
}

// quotaSource returns the words that say where the pods' quota comes from, with a leading space. They are empty if that is unknown.
func quotaSource(q *placement.QueueAdvice) string {
	if q.ClusterQueue == "" {
		return ""
	}
	source := " in ClusterQueue " + q.ClusterQueue
	switch {
	case len(q.Flavors) == 1:
		source = " in flavor " + q.Flavors[0] + " of ClusterQueue " + q.ClusterQueue
	case len(q.Flavors) > 1:
		source = " in flavors " + strings.Join(q.Flavors, " and ") + " of ClusterQueue " + q.ClusterQueue
	}
	if q.Borrows {
		source += ", which borrows from its cohort"
	}
	return source
}

func queueCause(c reason.Cause) string {
	switch c := c.(type) {
	case queueing.QuotaShort:
		var shortages []string
		for _, shortage := range c.Shortages.Items() {
			shortages = append(shortages, quotaShortage(shortage))
		}
		return "in ClusterQueue " + c.ClusterQueue + ", " + strings.Join(shortages, "; ")
	case queueing.BehindEarlierWorkload:
		earlier := "an earlier workload of this request"
		if c.Workload != "" {
			earlier = "Workload " + c.Workload
		}
		return fmt.Sprintf("ClusterQueue %s is StrictFIFO, and %s waits at its head", c.ClusterQueue, earlier)
	case queueing.QueueStopped:
		return fmt.Sprintf("%s %s has the stopPolicy %s", c.Kind, c.Name, c.Policy)
	case queueing.QueueInactive:
		return fmt.Sprintf("ClusterQueue %s is not active: %s", c.ClusterQueue, c.Message)
	case queueing.CohortCycle:
		return "the cohorts above ClusterQueue " + c.ClusterQueue + " form a cycle"
	case queueing.WorkloadDeactivated:
		return "Workload " + c.Workload + " is deactivated"
	case queueing.NamespaceNotSelected:
		return fmt.Sprintf("the namespaceSelector of ClusterQueue %s does not select namespace %s", c.ClusterQueue, c.Namespace)
	case queueing.ResourceNotCovered:
		return fmt.Sprintf("no resource group of ClusterQueue %s covers %s", c.ClusterQueue, c.Resource)
	case queueing.NoFlavorSuits:
		var mismatches []string
		for _, mismatch := range c.Mismatches.Items() {
			mismatches = append(mismatches, flavorMismatch(mismatch))
		}
		return "no flavor of ClusterQueue " + c.ClusterQueue + " suits the pod: " + strings.Join(mismatches, "; ")
	case queueing.NeedsOneTopologyFlavor:
		return "each pod set needs exactly one topology-aware flavor, and ClusterQueue " + c.ClusterQueue + " gives it none or several"
	}
	return ""
}

func quotaShortage(s queueing.Shortage) string {
	format := func(n int64) string { return amount.Format(s.Resource, n) }
	need := fmt.Sprintf("it needs %s of %s", format(s.Need), s.Resource)
	if s.Need > s.Most {
		return fmt.Sprintf("%s, and flavor %s never has more than %s", need, s.Flavor, format(s.Most))
	}
	return fmt.Sprintf("%s, and flavor %s has %s of %s left", need, s.Flavor, format(s.Available), format(s.Most))
}

func flavorMismatch(m queueing.Mismatch) string {
	switch m.Kind {
	case queueing.UntoleratedTaint:
		return m.Flavor + " has the taint " + m.Name
	case queueing.LabelsNotSelected:
		return m.Flavor + " has node labels that the pod does not select"
	case queueing.NotTopologyAware:
		return m.Flavor + " has no topology"
	case queueing.OnlyTopologyAware:
		return m.Flavor + " is only for pods that ask for a topology"
	}
	return "the topology of " + m.Flavor + " has no level " + m.Name
}

func queueDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case queueing.MayPreempt:
		doubt := "it depends on whether ClusterQueue " + d.ClusterQueue + " preempts other workloads"
		if d.Shortage == (queueing.Shortage{}) {
			return doubt
		}
		return doubt + ", since " + quotaShortage(d.Shortage)
	case queueing.AdmissionCheckPending:
		return "it starts only once the admission check " + d.Check + " has passed"
	case queueing.OthersMayComeFirst:
		if d.FairSharing {
			return "fair sharing may first admit workloads that wait in ClusterQueue " + d.ClusterQueue
		}
		return "workloads that wait in the StrictFIFO ClusterQueue " + d.ClusterQueue + " may come first"
	case queueing.FlavorDependsOnVersion:
		return "it selects on a label that only some flavors of ClusterQueue " + d.ClusterQueue + " have, and versions of Kueue differ on the others"
	}
	return ""
}
