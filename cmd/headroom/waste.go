package main

import (
	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/web/ui"
)

func wasteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "waste",
		Short: "Show who holds idle GPUs, and what the fleet costs",
		Long: `Show the hours in which GPUs and other devices were allocated and idle, by workload
and by team. With a PriceList, also show what each team is charged, and the cost of
the capacity that is lost.

A device that was not measured is never counted as idle. Idle hours come from the
aggregator's history. With --from, the answer is one hour's allocation and cost.`,
		Example: `  headroom waste
  headroom waste --since "7d ago" --team-label team
  headroom waste --month 2026-11 -o csv > november.csv`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.GetWasteRequest{}
	timeVar(cmd, &request.Since, "since", "`time` at which the period begins (default 30 days before --until)")
	timeVar(cmd, &request.Until, "until", "`time` at which the period ends (default now)")
	cmd.Flags().StringVar(&request.Month, "month", "", "report on this calendar `month` in UTC, such as 2026-11")
	cmd.Flags().StringVar(&request.TeamLabel, "team-label", "",
		"the `label` of pods or namespaces whose value names a team (default each namespace is a team)")
	cmd.Flags().Int32Var(&request.Limit, "limit", 20, "list at most this `number` of workloads")
	newQuery(cmd, func(q *query, _ []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		report, err := fleet.GetWaste(cmd.Context(), request)
		if err != nil {
			return err
		}
		if q.format.value != "csv" {
			return q.print(cmd, report, func(style render.Style) string { return style.Waste(report) })
		}
		for _, warning := range report.GetWarnings() {
			cmd.PrintErrln("warning:", render.Safe(warning))
		}
		return ui.WriteWasteCSV(cmd.OutOrStdout(), report)
	}, "csv")
	return cmd
}
