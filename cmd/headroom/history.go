package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show who had which CPUs and devices, and when",
		Long: `List allocations, the earliest first. An allocation is the resources that one pod or
container had during a period in which they did not change. In a watched cluster, a
pod is listed both as its node's exporter reported it and as the Kubernetes API did.`,
		Example: `  headroom history --node worker-1 --cpu 12
  headroom history --device GPU-8f6c1d2e --at "yesterday"
  headroom history -n ml --since "7d ago" -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ListAllocationsRequest{}
	flags := cmd.Flags()
	timeVar(cmd, &request.Since, "since", "leave out allocations that ended before this `time` (default as far back as allocations are kept)")
	timeVar(cmd, &request.Until, "until", "leave out allocations that began after this `time`")
	flags.StringVar(&request.Node, "node", "", "list only the allocations on this `node`")
	flags.StringVarP(&request.Namespace, "namespace", "n", "", "list only the allocations of this `namespace`")
	addAllNamespacesFlag(cmd)
	flags.StringVar(&request.Pod, "pod", "",
		"list only the allocations of this `pod`, as NAME or NAMESPACE/NAME, or of this container outside Kubernetes")
	flags.StringVar(&request.Device, "device", "", "list only the allocations of the device with this `id`, UUID or PCI address")
	cpu := flags.Int32("cpu", 0, "list only the allocations that had the CPU with this `number` as an exclusive CPU; needs --node")
	limit := flags.Int("limit", 1000, "list at most this `number` of allocations; 0 lists all")
	q := newServerQuery(cmd, func(q *query, _ []string) error {
		if flags.Changed("cpu") {
			request.Cpu = cpu
		}
		if namespace, pod, hasNamespace := strings.Cut(request.GetPod(), "/"); hasNamespace && request.GetNamespace() == "" {
			request.Namespace = namespace
			request.Pod = pod
		}
		hasPeriod := request.GetSince() != "" || request.GetUntil() != ""
		switch {
		case *limit < 0:
			return cli.BadInput(fmt.Errorf("--limit: %d is negative", *limit))
		case q.at != "" && hasPeriod:
			return cli.BadInput(errors.New("give either --at, or --since and --until"))
		case q.at != "":
			request.Since = q.at
			request.Until = q.at
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		list, err := listAllocations(cmd.Context(), fleet, request, *limit)
		if err != nil {
			return err
		}
		return q.print(cmd, list, func(style render.Style) string { return style.Allocations(list) })
	}).withAt(cmd)
	completeFlag(cmd, "node", q.completion(nodeNames))
	return cmd
}

// listAllocations reads pages until it has limit allocations. A limit of 0 means all allocations.
func listAllocations(
	ctx context.Context, fleet service, request *headroomv1.ListAllocationsRequest, limit int,
) (*headroomv1.ListAllocationsResponse, error) {
	const largestPage = 5000
	all := &headroomv1.ListAllocationsResponse{}
	for {
		request.PageSize = largestPage
		if limit > 0 {
			request.PageSize = int32(min(largestPage, limit-len(all.GetAllocations())))
		}
		page, err := fleet.ListAllocations(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Allocations = append(all.Allocations, page.GetAllocations()...)
		all.NextPageToken = page.GetNextPageToken()
		all.Warnings = page.GetWarnings()
		all.Coverage = page.GetCoverage()
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" || len(all.GetAllocations()) == limit {
			return all, nil
		}
	}
}

func changesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes --since TIME",
		Short: "Show how the fleet differs between two times",
		Long: `Show the nodes, inventory, health, policies, labels and pods that differ between two
times. For pods that both started and ended between those times, see 'headroom history'.
If history began after --since, the changes are those since it began.`,
		Example:           "  headroom changes --since \"2h ago\"\n  headroom changes --since 2026-01-30 --until 2026-01-31 --node worker-1",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ListChangesRequest{}
	timeVar(cmd, &request.Since, "since", "the earlier `time` of the two to compare")
	timeVar(cmd, &request.Until, "until", "the later `time` of the two to compare (default now)")
	cmd.Flags().StringVar(&request.Node, "node", "", "compare only this `node`")
	q := newServerQuery(cmd, func(q *query, _ []string) error {
		return callAndPrint(cmd, q, service.ListChanges, request, render.Style.Changes)
	})
	completeFlag(cmd, "node", q.completion(nodeNames))
	return cmd
}

func seriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "series [RESOURCE...]",
		Short: "Show capacity, allocation and usage over time",
		Long: `Show capacity, allocation, room for current pods and usage over time, from the hourly rollups.
A RESOURCE is cpu, memory, pods, nodes, a size of huge pages, a device's resource or
a class. The table summarizes each series; -o json has every point.

With --pending, show what waiting work requested, by namespace or by cause.`,
		Example: `  headroom series
  headroom series nvidia.com/gpu --since "90d ago" --group-by namespace
  headroom series cpu --group-by rack --step 6h -o json
  headroom series nvidia.com/gpu --pending --group-by cause`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.GetSeriesRequest{}
	var step time.Duration
	timeVar(cmd, &request.Since, "since", "`time` at which the series begin (default a week before --until)")
	timeVar(cmd, &request.Until, "until", "`time` at which the series end (default now)")
	cmd.Flags().StringVar(&request.GroupBy, "group-by", "", "`name` to group by: namespace, a level of the first topology, or one of the server's group labels")
	cmd.Flags().StringArrayVar(&request.Groups, "group", nil, "show only this `group` of --group-by, such as one namespace; repeatable")
	cmd.Flags().BoolVar(&request.Pending, "pending", false, "show what waiting work requested; --group-by then takes namespace or cause")
	cmd.Flags().Var(spanFlag{&step}, "step", "time `span` that each point covers, such as 1h or 1d")
	newServerQuery(cmd, func(q *query, args []string) error {
		request.Resources = args
		if step > 0 {
			request.Step = durationpb.New(step)
		}
		if request.GetPending() {
			return callAndPrint(cmd, q, service.GetSeries, request, render.Style.PendingSeries)
		}
		return callAndPrint(cmd, q, service.GetSeries, request, render.Style.Series)
	})
	return cmd
}
