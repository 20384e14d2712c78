package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podCounter counts each pod of a node once, whichever of its sources tell of it,
// and gathers how the node has moved on from its report.
type podCounter struct {
	*Facts
	report   *Report
	arrivals []kubelet.Arrival
	// departures is by index in the report.
	departures map[int]kubelet.When
	disputes   []string
}

func (f *Facts) count(s Sources, report *Report) *podCounter {
	c := &podCounter{Facts: f, report: report, departures: map[int]kubelet.When{}}
	known := f.addHeldPods(s, report.pods)
	paired := make([]bool, len(report.pods))
	for i, at := range pair(known, report.pods) {
		pod := known[i]
		if !pod.HasEnded() {
			f.Pods = append(f.Pods, pod)
		}
		if at < 0 {
			c.addUnlisted(pod)
			continue
		}
		paired[at] = true
		c.addListed(pod, at)
	}
	// A file may list only some pods, so it cannot dispute a capture's own Pod objects.
	watched := s.NodeObject != nil && s.NodeObject.Watched
	for at, pod := range report.pods {
		if paired[at] {
			continue
		}
		disputed := watched || pod.Estimated && slices.ContainsFunc(s.BoundPods, func(p *Pod) bool { return !p.HasEnded() })
		mayHaveEnded := pod.onlyListed && report.mayListEndedPods(f.KubeletVersion)
		if mayHaveEnded {
			f.MayHaveEnded++
		}
		c.addUnknown(at, disputed || mayHaveEnded)
	}
	return c
}

func (c *podCounter) addUnlisted(pod *Pod) {
	switch {
	case c.Kubelet == nil || pod.Fate == Rejected || pod.HasEnded() && pod.Reported || !c.Kubelet.Grants(pod.Shape):
	case !pod.Reported:
		c.arrive(pod)
	case pod.Fate == Staying:
		// It has finished, or the node has restarted and will admit it again.
		c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, MayNotStay: true})
	}
}

func (c *podCounter) arrive(pod *Pod) {
	past := pod.HasEnded() || !pod.Pending && pod.Fate == Staying
	c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, Past: past, MayNotStay: pod.Fate != Staying})
}

func (c *podCounter) addListed(pod *Pod, at int) {
	listed := c.report.pods[at]
	switch {
	case c.Kubelet == nil || listed.Shape != nil: // The report is a NodeResourceTopology's, which has no owners.
	case pod.Fate == Rejected:
		c.departures[at] = kubelet.AtOnce
	case pod.Fate == Ended:
		c.departures[at] = kubelet.BeforeNew
	case listed.Pending || pod.Pending && c.Kubelet.Owes(pod.Shape, listed.served):
		// The report caught the kubelet halfway, so the admission is made again.
		c.departures[at] = kubelet.AtOnce
		c.arrive(pod)
	case pod.Fate == Terminating && listed.holds:
		c.departures[at] = kubelet.AnyTime
	case listed.holdsForInit:
		c.departures[at] = kubelet.OnStart
	}
}

// addUnknown adds a pod that only the report has.
func (c *podCounter) addUnknown(at int, mayHaveGone bool) {
	pod := c.report.pods[at]
	switch {
	case pod.Pending:
		c.disputes = append(c.disputes, "the kubelet is still deciding on pod "+pod.Name)
	case mayHaveGone && pod.holds:
		c.departures[at] = kubelet.AnyTime
	case pod.holdsForInit:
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

// applyPendingChanges gives the model what was gathered.
func (c *podCounter) applyPendingChanges() {
	if len(c.disputes) > 0 {
		c.Setting.StateDoubts = []kubelet.Doubt{kubelet.Unknown(slices.Min(c.disputes))}
	}
	// Pods that came and went left no trace unless another was placed around them.
	if !slices.ContainsFunc(c.arrivals, func(a kubelet.Arrival) bool { return !a.Past || !a.MayNotStay }) {
		c.arrivals = nil
	}
	if c.Kubelet == nil || len(c.arrivals)+len(c.departures) == 0 {
		return
	}
	var snapshot *headroomv1.NodeSnapshot
	var going []kubelet.Departure
	if len(c.departures) > 0 {
		snapshot, _ = c.report.Snapshot() // NewReport encoded it.
	}
	for at, when := range c.departures {
		going = append(going, kubelet.Departure{Pod: snapshot.GetPods()[at], When: when})
	}
	c.Kubelet = c.Kubelet.WithPendingChanges(snapshot, c.KubeletVersion, c.arrivals, going)
}

func (f *Facts) totals() kubelet.Totals {
	least := amount.Map{}
	most := amount.Map{}
	leaving := amount.Map{}
	for _, pod := range f.Pods {
		for _, ask := range pod.Requests {
			least[ask.Resource] += ask.Amount
			if pod.Fate == Terminating {
				leaving[ask.Resource] += ask.Amount
			}
		}
		for _, ask := range slices.Concat(pod.Requests, pod.Slack) {
			most[ask.Resource] = min(amount.Max, most[ask.Resource]+ask.Amount)
		}
	}
	for resource := range f.Allocatable {
		if f.MayHaveMorePods || slices.ContainsFunc(f.Pods, func(p *Pod) bool { return f.hides(p, resource) }) {
			most[resource] = amount.Max
		}
	}
	return kubelet.NewTotals(f.Allocatable, least, most, leaving)
}

// hides reports whether a pod may request a resource with no trace on its node.
func (f *Facts) hides(p *Pod, resource string) bool {
	switch {
	case !p.Estimated, resource == amount.Pods, resource == amount.CPU, resource == amount.Memory:
		return false
	case amount.IsMemory(resource):
		return !p.pagesKnown
	}
	return f.Kubelet == nil || !f.Kubelet.Offers(resource)
}
