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
	Grave            bool
	Text, Next, Link string
	Nodes            []string
	More             int
}

func about(nodes []string, text, next string) attention {
	const most = 4
	return attention{
		Text:  text,
		Next:  next,
		Nodes: nodes[:min(len(nodes), most)],
		More:  max(0, len(nodes)-most),
	}
}

// attention puts what is grave first.
func (s *site) attention(ctx context.Context, f *fleetView, unhealthy []string) (all []attention, _ error) {
	const scarce = 0.05
	diagnosis, err := s.diagnosis.Diagnose(ctx, &headroomv1.DiagnoseRequest{})
	for _, p := range diagnosis.GetProblems() {
		a := about(p.GetNodes(), p.GetMessage(), p.GetFix())
		a.Grave = len(p.GetNodes()) == 0 || p.GetKind() == headroomv1.ProblemKind_PROBLEM_KIND_STALE_REPORT
		if len(p.GetNodes()) > 0 {
			a.Text = count(len(p.GetNodes()), "node") + ": " + a.Text
		}
		all = append(all, a)
	}
	for _, c := range f.Classes {
		if a := c.GetAvailability(); a.GetTotal() > a.GetUnknown() && a.GetUsable() <= scarce*a.GetTotal() {
			all = append(all, attention{
				Grave: a.GetUsable() == 0,
				Link:  classLink(c),
				Next:  "see who has it",
				Text:  fmt.Sprintf("%s has %s usable of %s", c.GetName(), figure.Number(a.GetUsable()), figure.Number(a.GetTotal())),
			})
		}
	}
	if unhealthy != nil {
		all = append(all, about(unhealthy, count(len(unhealthy), "node")+": a device is unhealthy", "look at the device plugin's log, and at dmesg"))
	}
	const enough = 100
	// Without Postgres there are none to list, and the diagnosis says so.
	listing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	incidents, _ := s.diagnosis.ListIncidents(listing, &headroomv1.ListIncidentsRequest{Kind: headroomv1.IncidentKind_INCIDENT_KIND_REJECTION, PageSize: enough})
	if recent := slices.DeleteFunc(incidents.GetIncidents(), func(in *headroomv1.Incident) bool { return time.Since(in.GetTime().AsTime()) > 24*time.Hour }); len(recent) > 0 {
		text := "kubelets rejected " + map[bool]string{true: "at least "}[len(recent) == enough] + count(len(recent), "pod") + " in the last day"
		all = append(all, attention{Text: text, Next: "see why", Link: "/rejections"})
	}
	slices.SortStableFunc(all, func(a, b attention) int { return map[bool]int{true: 1}[b.Grave] - map[bool]int{true: 1}[a.Grave] })
	return all, err
}
