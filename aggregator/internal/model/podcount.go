package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// podCounter counts each pod of a node once, whichever sources list the pod.
// It also collects the pods that have arrived or departed since the node's report.
type podCounter struct {
	*Facts
	report   *Report
	arrivals []kubelet.Arrival
	// departures is keyed by the pod's index in the report.
	departures map[int]kubelet.When
	// admitting names the reported pods on which the kubelet is still deciding.
	admitting []string
}

// countPods sets f.Pods from the bound, held and reported pods.
func (f *Facts) countPods(s Sources, report *Report) *podCounter {
	c := &podCounter{Facts: f, report: report, departures: map[int]kubelet.When{}}
	known := f.addHeldPods(s, report.Pods)
	f.Pods = slices.Grow(f.Pods, max(len(known), len(report.Pods)))
	paired := make([]bool, len(report.Pods))
	for i, at := range matchPods(known, report.Pods) {
		pod := known[i]
		if !pod.HasEnded() {
			f.Pods = append(f.Pods, pod)
		}
		if at < 0 {
			c.addUnreported(pod)
			continue
		}
		paired[at] = true
		c.addReported(pod, at)
	}
	// A file may list only some pods, so a file's list casts no doubt on a capture's own Pod objects.
	hasLivePods := slices.ContainsFunc(s.BoundPods, func(p *Pod) bool { return !p.HasEnded() })
	for at, pod := range report.Pods {
		if paired[at] {
			continue
		}
		missingFromAPI := s.watched() || (pod.Estimated && hasLivePods)
		mayHaveEnded := pod.OnlyInPodResources && report.mayListEndedPods(f.KubeletVersion)
		if mayHaveEnded {
			f.MayHaveEnded++
		}
		c.addOnlyReported(at, missingFromAPI || mayHaveEnded)
	}
	return c
}

// addUnreported handles a bound or held pod that the report does not list.
func (c *podCounter) addUnreported(pod *Pod) {
	gone := pod.Fate == Rejected || (pod.HasEnded() && pod.Reported)
	if c.Kubelet == nil || gone || !c.Kubelet.Grants(pod.Shape) {
		return
	}
	switch {
	case !pod.Reported:
		c.addArrival(pod)
	case pod.Fate == Active:
		// Either the pod has finished, or the node has restarted and will admit the pod again.
		c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, MayNotStay: true})
	}
}

func (c *podCounter) addArrival(pod *Pod) {
	running := !pod.Pending && pod.Fate == Active
	past := pod.HasEnded() || running
	c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, Past: past, MayNotStay: pod.Fate != Active})
}

// addReported handles a bound or held pod that the report lists at an index.
func (c *podCounter) addReported(pod *Pod, at int) {
	reported := c.report.Pods[at]
	switch {
	case c.Kubelet == nil || reported.Shape != nil: // A NodeResourceTopology does not say which pod has what.
	case pod.Fate == Rejected:
		c.departures[at] = kubelet.AtOnce
	case pod.Fate == Ended:
		c.departures[at] = kubelet.BeforeNew
	case reported.Pending || pod.Pending && c.Kubelet.HasYetToGrant(pod.Shape, reported.Grants):
		// The report was made in the middle of the pod's admission, so the model admits the pod again.
		c.departures[at] = kubelet.AtOnce
		c.addArrival(pod)
	case pod.Fate == Terminating && reported.Grants.Any():
		c.departures[at] = kubelet.AnyTime
	case reported.Grants.HasInitMemory():
		c.departures[at] = kubelet.OnStart
	}
}

// addOnlyReported adds a pod that only the report has.
func (c *podCounter) addOnlyReported(at int, mayHaveGone bool) {
	pod := c.report.Pods[at]
	switch {
	case pod.Pending:
		c.admitting = append(c.admitting, pod.Name)
	case mayHaveGone && pod.Grants.Any():
		c.departures[at] = kubelet.AnyTime
	case pod.Grants.HasInitMemory():
		c.departures[at] = kubelet.OnStart
	}
	if mayHaveGone {
		doubted := *pod
		doubted.Slack = slices.Concat(pod.Requests, pod.Slack)
		doubted.Requests = nil
		pod = &doubted
	}
	c.Pods = append(c.Pods, pod)
}

// applyPendingChanges passes the collected arrivals, departures and doubts to the kubelet model.
func (c *podCounter) applyPendingChanges() {
	if len(c.admitting) > 0 {
		c.Setting.StateDoubts = []reason.Doubt{reason.StillAdmitting{Pod: slices.Min(c.admitting)}}
	}
	// Pods that came and went left no trace unless another was placed around them.
	if !slices.ContainsFunc(c.arrivals, func(a kubelet.Arrival) bool { return !a.Past || !a.MayNotStay }) {
		c.arrivals = nil
	}
	if c.Kubelet == nil || len(c.arrivals)+len(c.departures) == 0 {
		return
	}
	c.Kubelet = c.Kubelet.WithPendingChanges(c.KubeletVersion, c.arrivals, c.reportedPods())
}

// reportedPods returns when each pod of the report releases its grants. It returns nil if no pod does.
func (c *podCounter) reportedPods() []kubelet.ReportedPod {
	if len(c.departures) == 0 {
		return nil
	}
	pods := make([]kubelet.ReportedPod, len(c.report.Pods))
	for at, pod := range c.report.Pods {
		pods[at] = kubelet.ReportedPod{Grants: pod.Grants, Releases: kubelet.Never}
	}
	for at, when := range c.departures {
		pods[at].Releases = when
	}
	return pods
}

// totals sums the requests of the node's pods. Estimated requests give a lower and an upper bound.
func (f *Facts) totals() kubelet.Totals {
	totals := kubelet.NewTotals(f.Allocatable)
	for _, pod := range f.Pods {
		totals.Add(pod.Requests, pod.Slack, pod.Fate == Terminating)
	}
	for i, total := range totals {
		if f.MayHaveMorePods || slices.ContainsFunc(f.Pods, func(p *Pod) bool { return f.mayHideRequest(p, total.Resource) }) {
			totals[i].Most = amount.Max
		}
	}
	return totals
}

// mayHideRequest reports whether a pod may request a resource although the node's report shows no sign of that request.
func (f *Facts) mayHideRequest(p *Pod, resource string) bool {
	switch {
	case !p.Estimated, resource == amount.Pods, resource == amount.CPU, resource == amount.Memory:
		return false
	case amount.IsMemory(resource):
		return !p.HugePagesKnown
	}
	return f.Kubelet == nil || !f.Kubelet.Offers(resource)
}
