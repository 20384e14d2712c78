package ui

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const pageSize = 100

// chartStep returns a step at which a period of so many days has about as many points as a chart can show.
func chartStep(days int) *durationpb.Duration {
	return durationpb.New(time.Duration(1+days/10) * time.Hour)
}

func chartsOf(response *headroomv1.GetSeriesResponse) (charts []chart) {
	for _, series := range response.GetSeries() {
		title := strings.TrimSuffix(figure.Name(series.GetResource())+" · "+series.GetGroup(), " · ")
		resource := series.GetResource()
		// The counts of pods and nodes get a chart only when there is no other series.
		isCount := resource == "pods" || resource == "nodes"
		if isCount && len(response.GetSeries()) > 1 {
			continue
		}
		if len(charts) < 2*maxCharts {
			charts = append(charts, chartOf(title, resource, series.GetPoints(), response.GetStep().AsDuration()))
		}
	}
	return charts
}

func (s *site) seriesPage(ctx context.Context, v *visit) (any, error) {
	days, _ := strconv.Atoi(v.Get("days")) // A value that is not a number gives 0, and so the default.
	if days < 1 || days > 3650 {
		days = 7
	}
	response, err := s.history.GetSeries(ctx, &headroomv1.GetSeriesRequest{
		Since:     strconv.Itoa(days) + "d ago",
		Resources: strings.Fields(v.Get("resource")),
		GroupBy:   strings.TrimSpace(v.Get("groupBy")),
		Step:      chartStep(days),
	})
	if len(response.GetSeries()) > 2*maxCharts {
		v.warn([]string{"only the first charts are drawn; name a resource to see the rest"})
	}
	if response.GetPendingHours() > 1 {
		v.warn([]string{count(response.GetPendingHours(), "hour") + " are still being summed up or corrected"})
	}
	return struct {
		Days   int
		Charts []chart
	}{days, chartsOf(response)}, err
}

func (s *site) ownersPage(ctx context.Context, v *visit) (any, error) {
	request := &headroomv1.ListAllocationsRequest{
		Since:     cmp.Or(v.Get("since"), v.Ago(24)),
		Until:     v.Get("until"),
		Node:      strings.TrimSpace(v.Get("node")),
		Namespace: strings.TrimSpace(v.Get("namespace")),
		Device:    strings.TrimSpace(v.Get("device")),
		PageSize:  pageSize,
		PageToken: v.Get("page"),
	}
	v.Query.Set("since", request.GetSince())
	if text := strings.TrimSpace(v.Get("cpu")); text != "" {
		cpu, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return (*headroomv1.ListAllocationsResponse)(nil), status.Errorf(codes.InvalidArgument, "%.20q is not a CPU's number", text)
		}
		request.Cpu = new(int32(cpu))
	}
	page, err := s.history.ListAllocations(ctx, request)
	v.warn(page.GetWarnings())
	return page, err
}

func (s *site) changesPage(ctx context.Context, v *visit) (any, error) {
	const most = 1000
	v.Query.Set("since", cmp.Or(v.Get("since"), v.Ago(24)))
	list, err := s.history.ListChanges(ctx, &headroomv1.ListChangesRequest{
		Since: v.Get("since"),
		Until: v.Get("until"),
		Node:  strings.TrimSpace(v.Get("node")),
	})
	if more := len(list.GetChanges()) - most; more > 0 {
		list.Changes = list.GetChanges()[:most]
		list.Omitted = list.GetOmitted() + int32(more)
	}
	return list, err
}
