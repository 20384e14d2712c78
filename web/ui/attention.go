package ui

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// attention is one thing that an operator should look into.
type attention struct {
	Critical bool
	Text     string
	// Next says what to do, and Link leads to the page for that, if there is one.
	Next string
	Link string
	// Nodes names the first few nodes that are affected, and More counts the rest.
	Nodes []string
	More  int
}

func attentionForNodes(nodes []string, text, next string) attention {
	const most = 4
	return attention{
		Text:  text,
		Next:  next,
		Nodes: nodes[:min(len(nodes), most)],
		More:  max(0, len(nodes)-most),
	}
}

// attention lists what an operator should look into, with the critical items first.
// If the diagnosis fails, the other items are returned together with the error.
func (s *site) attention(ctx context.Context, f *fleetView, unhealthyNodes []string) ([]attention, error) {
	diagnosis, err := s.diagnosis.Diagnose(ctx, &headroomv1.DiagnoseRequest{})
	all := slices.Concat(problemItems(diagnosis.GetProblems()), scarceClassItems(f.Classes))
	if unhealthyNodes != nil {
		text := count(len(unhealthyNodes), "node") + ": a device is unhealthy"
		all = append(all, attentionForNodes(unhealthyNodes, text, "look at the device plugin's log, and at dmesg"))
	}
	if text := s.describeRecentRejections(ctx); text != "" {
		all = append(all, attention{Text: text, Next: "see why", Link: "/rejections"})
	}
	var critical, others []attention
	for _, item := range all {
		if item.Critical {
			critical = append(critical, item)
		} else {
			others = append(others, item)
		}
	}
	return slices.Concat(critical, others), err
}

func problemItems(problems []*headroomv1.Problem) []attention {
	var items []attention
	for _, problem := range problems {
		nodes := problem.GetNodes()
		item := attentionForNodes(nodes, problem.GetMessage(), problem.GetFix())
		// A problem without nodes is a problem of the aggregator itself.
		item.Critical = len(nodes) == 0 || problem.GetKind() == headroomv1.ProblemKind_PROBLEM_KIND_STALE_REPORT
		if len(nodes) > 0 {
			item.Text = count(len(nodes), "node") + ": " + item.Text
		}
		items = append(items, item)
	}
	return items
}

// scarceClassItems returns an item for each class of which at most 5% is usable.
func scarceClassItems(classes []*headroomv1.Class) []attention {
	const scarce = 0.05
	var items []attention
	for _, class := range classes {
		a := class.GetAvailability()
		isKnown := a.GetTotal() > a.GetUnknown()
		if isKnown && a.GetUsable() <= scarce*a.GetTotal() {
			items = append(items, attention{
				Critical: a.GetUsable() == 0,
				Link:     classLink(class),
				Next:     "see who has it",
				Text:     fmt.Sprintf("%s has %s usable of %s", class.GetName(), figure.Number(a.GetUsable()), figure.Number(a.GetTotal())),
			})
		}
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
