package ui

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/internal/figure"
	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	pageSize = 100
	// maxChangesInTable is how many rows each table of changes has at most.
	maxChangesInTable = 1000
)

// HistoryLink returns a link to another of the history pages, with the period and the node that were chosen on this one.
func (v *visit) HistoryLink(path string) string {
	// The request's own parameters lack the defaults that the page has filled in.
	chosen := v.request.URL.Query()
	since := chosen.Get("since")
	if days, until, err := daysOf(v); err == nil && chosen.Get("days") != "" {
		since = until.AddDate(0, 0, -days).Format("2006-01-02T15:04")
	}
	return link(path, "since", since, "until", chosen.Get("until"), "node", chosen.Get("node"))
}

// ownersView is one page of allocations.
type ownersView struct {
	*headroomv1.ListAllocationsResponse
	since time.Time
	// hasEnd is set if the period ends before now.
	hasEnd bool
}

// Empty says what it means that there are no allocations.
func (view ownersView) Empty() string { return figure.NoAllocations(view.GetCoverage()) }

// NodeLink links to an allocation's node at a time in the period at which the owner was there.
func (view ownersView) NodeLink(allocation *headroomv1.Allocation) string {
	if allocation.GetEndedAt() == nil && !view.hasEnd {
		return nodeLink(allocation.GetNode(), "")
	}
	at := allocation.GetStartedAt().AsTime()
	if view.since.After(at) {
		at = view.since
	}
	return nodeLink(allocation.GetNode(), at.UTC().Format(time.RFC3339Nano))
}

func (s *site) ownersPage(ctx context.Context, v *visit) (any, error) {
	view := ownersView{hasEnd: v.Get("until") != ""}
	request := &headroomv1.ListAllocationsRequest{
		Since:     sinceOrDayBefore(v),
		Until:     v.Get("until"),
		Node:      strings.TrimSpace(v.Get("node")),
		Namespace: strings.TrimSpace(v.Get("namespace")),
		Device:    strings.TrimSpace(v.Get("device")),
		PageSize:  pageSize,
		PageToken: v.Get("page"),
	}
	view.since, _ = when.Time(request.GetSince(), time.Now().UTC()) // The API reports a time that cannot be read.
	if text := strings.TrimSpace(v.Get("cpu")); text != "" {
		cpu, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return view, invalidField("cpu", "%.20q is not a CPU's number", text)
		}
		request.Cpu = new(int32(cpu))
	}
	var err error
	view.ListAllocationsResponse, err = s.history.ListAllocations(ctx, request)
	v.warn(view.GetWarnings())
	return view, err
}

// sinceOrDayBefore returns the start of the page's period, which is a day before its end unless one was chosen.
// It puts the start among the parameters, so that the form shows it and the next page keeps it.
func sinceOrDayBefore(v *visit) string {
	until, err := when.Time(cmp.Or(v.Get("until"), "now"), time.Now().UTC())
	if v.Get("since") == "" && err == nil {
		v.Query.Set("since", until.UTC().AddDate(0, 0, -1).Format("2006-01-02T15:04"))
	}
	return cmp.Or(v.Get("since"), "1d ago")
}

// changesView has the nodes' own changes apart from those of their pods, which are far more.
type changesView struct {
	Tables []changeTable
	// Empty says what it means that there are no tables. Reason may add why nothing is known.
	Empty, Reason string
}

type changeTable struct {
	Title   string
	Changes []*headroomv1.Change
	Omitted int
}

func (s *site) changesPage(ctx context.Context, v *visit) (any, error) {
	list, err := s.history.ListChanges(ctx, &headroomv1.ListChangesRequest{
		Since: sinceOrDayBefore(v),
		Until: v.Get("until"),
		Node:  strings.TrimSpace(v.Get("node")),
	})
	if status.Code(err) == codes.FailedPrecondition {
		return changesView{Empty: figure.NothingKnown, Reason: status.Convert(err).Message()}, nil
	}
	v.warn(list.GetWarnings())
	return changesViewOf(list), err
}

func changesViewOf(list *headroomv1.ListChangesResponse) changesView {
	ofNodes := changeTable{Title: "Nodes"}
	// The API leaves out the changes of pods first.
	ofPods := changeTable{Title: "Pods", Omitted: int(list.GetOmitted())}
	for _, change := range list.GetChanges() {
		table := &ofNodes
		if change.GetKind() == headroomv1.ChangeKind_CHANGE_KIND_POD {
			table = &ofPods
		}
		if len(table.Changes) < maxChangesInTable {
			table.Changes = append(table.Changes, change)
		} else {
			table.Omitted++
		}
	}
	view := changesView{Empty: figure.NoChanges(list.GetCoverage())}
	for _, table := range []changeTable{ofNodes, ofPods} {
		if len(table.Changes)+table.Omitted > 0 {
			view.Tables = append(view.Tables, table)
		}
	}
	return view
}
