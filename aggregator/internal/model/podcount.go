package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// census counts each pod of a node once, whichever of its sources tell of it,
// and gathers how the node has moved on from its report.
type census struct {
	*Facts
	report   *Report
	arrivals []kubelet.Arrival
	// departures is by index in the report.
	departures map[int]kubelet.When
	disputes   []string
}

func (f *Facts) count(s Sources, report *Report) *census {
	c := &census{Facts: f, report: report, departures: map[int]kubelet.When{}}
	known := f.addPromised(s, report.pods)
	paired := make([]bool, len(report.pods))
	for i, at := range pair(known, report.pods) {
		pod := known[i]
		if !pod.Over() {
			f.Residents = append(f.Residents, pod)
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
		disputed := watched || pod.Estimated && slices.ContainsFunc(s.Pods, func(p *Pod) bool { return !p.Over() })
		mayHaveEnded := pod.onlyListed && report.mayListEndedPods(f.KubeletVersion)
		if mayHaveEnded {
			f.MayHaveEnded++
		}
		c.addUnknown(at, disputed || mayHaveEnded)
	}
	return c
}

func (c *census) addUnlisted(pod *Pod) {
	switch {
	case c.Model == nil || pod.Fate == Rejected || pod.Over() && pod.Reported || !c.Model.Grants(pod.Shape):
	case !pod.Reported:
		c.arrive(pod)
	case pod.Fate == Staying:
		// It has finished, or the node has restarted and will admit it again.
		c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, Fleeting: true})
	}
}

func (c *census) arrive(pod *Pod) {
	past := pod.Over() || !pod.Pending && pod.Fate == Staying
	c.arrivals = append(c.arrivals, kubelet.Arrival{Pod: pod.Shape, Past: past, Fleeting: pod.Fate != Staying})
}

func (c *census) addListed(pod *Pod, at int) {
	listed := c.report.pods[at]
	switch {
	case c.Model == nil || listed.Shape != nil: // The report is a NodeResourceTopology's, which has no owners.
	case pod.Fate == Rejected:
		c.departures[at] = kubelet.AtOnce
	case pod.Fate == Ended:
		c.departures[at] = kubelet.BeforeNew
	case listed.Pending || pod.Pending && c.Model.Owes(pod.Shape, listed.served):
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
func (c *census) addUnknown(at int, mayHaveGone bool) {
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
		doubted.Requests, doubted.Slack = nil, slices.Concat(pod.Requests, pod.Slack)
		pod = &doubted
	}
	c.Residents = append(c.Residents, pod)
}

// unsettle gives the model what was gathered.
func (c *census) unsettle() {
	if len(c.disputes) > 0 {
		c.Setting.Unsettled = []kubelet.Doubt{kubelet.Unknown(slices.Min(c.disputes))}
	}
	// Pods that came and went left no trace unless another was placed around them.
	if !slices.ContainsFunc(c.arrivals, func(a kubelet.Arrival) bool { return !a.Past || !a.Fleeting }) {
		c.arrivals = nil
	}
	if c.Model == nil || len(c.arrivals)+len(c.departures) == 0 {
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
	c.Model = c.Model.InFlux(snapshot, c.KubeletVersion, c.arrivals, going)
}

func (f *Facts) totals() kubelet.Totals {
	least, most, leaving := amount.Map{}, amount.Map{}, amount.Map{}
	for _, pod := range f.Residents {
		for _, ask := range pod.Requests {
			if least[ask.Resource] += ask.Amount; pod.Fate == Terminating {
				leaving[ask.Resource] += ask.Amount
			}
		}
		for _, ask := range slices.Concat(pod.Requests, pod.Slack) {
			most[ask.Resource] = min(amount.Max, most[ask.Resource]+ask.Amount)
		}
	}
	for resource := range f.Allocatable {
		if f.Unseen || slices.ContainsFunc(f.Residents, func(p *Pod) bool { return f.hides(p, resource) }) {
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
	return f.Model == nil || !f.Model.Offers(resource)
}
