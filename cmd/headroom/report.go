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
		Short: "Report on capacity: what is lost or wasted, and when it runs out",
		Long: `Report on a period's capacity, with the largest findings first: what is free and why it is lost,
waste, hours by namespace, and when each class runs out. On files or a cluster that
is read once, it covers that moment and leaves out what needs history.

-o html is one page with charts, which needs no other file.`,
		Example: `  headroom report
  headroom report --since 2026-07-01 --until 2026-10-01 -o html > third-quarter.html
  kubectl get nodes,pods -A -o json | headroom report --from -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.GetReportRequest{}
	timeVar(cmd, &request.Since, "since", "`time` to begin at (default 30 days before the end)")
	timeVar(cmd, &request.Until, "until", "`time` to end at (default now)")
	timeVar(cmd, &request.CompareSince, "compare-since", "`time` at which the period to compare with begins (default one period earlier)")
	timeVar(cmd, &request.CompareUntil, "compare-until", "`time` at which it ends (default so that it is as long)")
	cmd.Flags().StringVar(&request.GroupBy, "group-by", "", "node `label`, or level, to group by (default the first group label that nodes have)")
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
