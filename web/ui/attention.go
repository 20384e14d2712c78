package ui

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxNodesInItem is how many nodes an item that needs attention names.
const maxNodesInItem = 4

// attention is one thing that an operator should look into.
type attention struct {
	Critical bool
	Text     string
	// Next says what to do, and Link leads to the page for that, if there is one.
	Next string
	Link string
	// nodes has the affected nodes in order of name, and fault says in a few words what is wrong with each.
	nodes []string
	fault string
}

// FirstNodes names the first few of the affected nodes.
func (a attention) FirstNodes() []string { return a.nodes[:min(len(a.nodes), maxNodesInItem)] }

// MoreNodes counts the affected nodes that FirstNodes leaves out.
func (a attention) MoreNodes() int { return len(a.nodes) - len(a.FirstNodes()) }

// nodeCheck is a fault that a node's summary shows, and that the diagnosis does not list.
type nodeCheck struct {
	fault, text, next string
	critical          bool
	fails             func(*headroomv1.NodeSummary) bool
}

var nodeChecks = []nodeCheck{
	{
		fault:    "not ready",
		text:     "the Node is not ready",
		next:     "see its conditions with 'kubectl describe node'",
		critical: true,
		fails:    func(s *headroomv1.NodeSummary) bool { return slices.Contains(s.GetConditions(), "not ready") },
	},
	{
		fault: "unhealthy device",
		text:  "a device is unhealthy",
		next:  "look at the device plugin's log, and at dmesg",
		fails: func(s *headroomv1.NodeSummary) bool { return s.GetUnhealthyDevices() > 0 },
	},
	{
		fault: "drift",
		text:  "a container runs on other CPUs than the kubelet granted it (drift)",
		next:  "the node's page names the container; look for another program that writes its cpuset",
		fails: func(s *headroomv1.NodeSummary) bool { return s.GetDriftingPods() > 0 },
	},
	{
		fault: "no kubelet",
		text:  "no kubelet is known, so Kubernetes pods cannot start there",
		next:  "if the host runs a kubelet, run the exporter as root and check its --kubelet-dir",
		fails: func(s *headroomv1.NodeSummary) bool { return !s.GetHasKubelet() },
	},
	{
		fault: "cordoned",
		text:  "the Node is cordoned, and takes no new pods",
		next:  "once its maintenance is over, run 'kubectl uncordon'",
		fails: func(s *headroomv1.NodeSummary) bool { return slices.Contains(s.GetConditions(), "cordoned") },
	},
}

// attention lists what an operator should look into, with the critical items first. It also sets the nodes' Faults.
func (s *site) attention(ctx context.Context, v *visit, f *fleetView, nodes map[string]*fleetNode) ([]attention, error) {
	diagnosis, err := s.diagnosis.Diagnose(ctx, &headroomv1.DiagnoseRequest{})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(problemItems(diagnosis.GetProblems()), nodeCheckItems(nodes), scarceClassItems(v, f))
	if text := s.describeRecentRejections(ctx); text != "" {
		all = append(all, attention{Text: text, Next: "see why", Link: "/rejections"})
	}
	var critical, others []attention
	for _, item := range all {
		addFault(nodes, item)
		if item.Critical {
			critical = append(critical, item)
		} else {
			others = append(others, item)
		}
	}
	return slices.Concat(critical, others), nil
}

// addFault records an item's fault on each of the item's nodes.
func addFault(nodes map[string]*fleetNode, item attention) {
	for _, name := range item.nodes {
		node := nodes[name]
		if node != nil && !slices.Contains(node.Faults, item.fault) {
			node.Faults = append(node.Faults, item.fault)
		}
	}
}

func problemItems(problems []*headroomv1.Problem) []attention {
	var items []attention
	for _, problem := range problems {
		nodes := problem.GetNodes()
		item := attention{
			Text:  problem.GetMessage(),
			Next:  problem.GetFix(),
			nodes: nodes,
			fault: word(problem.GetKind(), 2),
		}
		// A problem without nodes is a problem of the aggregator itself.
		item.Critical = len(nodes) == 0 || problem.GetKind() == headroomv1.ProblemKind_PROBLEM_KIND_STALE_REPORT
		if len(nodes) > 0 {
			item.Text = count(len(nodes), "node") + ": " + item.Text
		}
		items = append(items, item)
	}
	return items
}

func nodeCheckItems(nodes map[string]*fleetNode) []attention {
	var items []attention
	for _, check := range nodeChecks {
		var failing []string
		for name, node := range nodes {
			if check.fails(node.GetSummary()) {
				failing = append(failing, name)
			}
		}
		if len(failing) == 0 {
			continue
		}
		slices.Sort(failing)
		items = append(items, attention{
			Critical: check.critical,
			Text:     count(len(failing), "node") + ": " + check.text,
			Next:     check.next,
			nodes:    failing,
			fault:    check.fault,
		})
	}
	return items
}

// scarceClassItems returns an item for each class of which at most 5% is usable.
func scarceClassItems(v *visit, f *fleetView) []attention {
	const scarce = 0.05
	var items []attention
	for _, class := range f.Classes {
		a := class.GetAvailability()
		isKnown := a.GetTotal() > a.GetUnknown()
		if !isKnown || a.GetUsable() > scarce*a.GetTotal() {
			continue
		}
		const format = "%s has %s usable of %s, counted for %s"
		items = append(items, attention{
			Critical: a.GetUsable() == 0,
			Link:     classLink(v, class.GetName(), class.GetKind()),
			Next:     "see who has it",
			Text:     fmt.Sprintf(format, class.GetName(), figure.Number(a.GetUsable()), figure.Number(a.GetTotal()), f.UsableFor),
		})
	}
	return items
}

// describeRecentRejections says how many pods the kubelets rejected in the last day. It returns nothing if there were none.
func (s *site) describeRecentRejections(ctx context.Context) string {
	const limit = 100
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request := &headroomv1.ListIncidentsRequest{Kind: headroomv1.IncidentKind_INCIDENT_KIND_REJECTION, PageSize: limit}
	// This call fails while Postgres is unavailable, which the diagnosis already reports.
	list, _ := s.diagnosis.ListIncidents(ctx, request)
	recent := 0
	for _, incident := range list.GetIncidents() {
		if time.Since(incident.GetTime().AsTime()) <= 24*time.Hour {
			recent++
		}
	}
	if recent == 0 {
		return ""
	}
	pods := count(recent, "pod")
	if recent == limit {
		pods = "at least " + pods
	}
	return "kubelets rejected " + pods + " in the last day"
}
