package main

import (
	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/web/ui"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Report how much capacity is unusable or wasted, and when capacity runs out",
		Long: `Report on a period's capacity, with the largest findings first. The report shows how
much capacity is free, why pods cannot use some of it, how much is wasted, the hours
allocated to each namespace, and when each class runs out.

With --from or --kubeconfig, the report covers one moment, and leaves out the parts
that need history.

-o html is one page with charts, which needs no other file.`,
		Example: `  headroom report
  headroom report --since 2026-07-01 --until 2026-10-01 -o html > third-quarter.html
  kubectl get nodes,pods -A -o json | headroom report --from -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.GetReportRequest{}
	timeVar(cmd, &request.Since, "since", "`time` at which the report's period begins (default 30 days before --until)")
	timeVar(cmd, &request.Until, "until", "`time` at which the report's period ends (default now)")
	timeVar(cmd, &request.CompareSince, "compare-since", "`time` at which the period to compare with begins (default one period earlier)")
	timeVar(cmd, &request.CompareUntil, "compare-until",
		"`time` at which the period to compare with ends (default so that both periods are equally long)")
	cmd.Flags().StringVar(&request.GroupBy, "group-by", "",
		"node `label` or topology level to group by (default the first of the aggregator's group labels that nodes have)")
	newQuery(cmd, func(q *query, _ []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		report, err := fleet.GetReport(cmd.Context(), request)
		if err != nil {
			return err
		}
		switch q.format.value {
		case "csv":
			return ui.WriteReportCSV(cmd.OutOrStdout(), report)
		case "html":
			return ui.WriteReportHTML(cmd.OutOrStdout(), report)
		default:
			return q.print(cmd, report, func(style render.Style) string { return style.Report(report) })
		}
	}, "csv", "html")
	return cmd
}
