package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func consolidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consolidate",
		Short: "Find the pod moves that leave whole nodes or racks empty",
		Long: `Find pods to evict so that whole nodes or racks become empty, and show the resources
that this frees. A pod is moved only if another node is sure to admit its replacement.
The nodes that can be emptied with the least disruption come first. Pods that
'headroom make-room' never moves are not moved here either. Nothing is evicted.

Exit codes: 0 done, 3 no node or unit can be emptied, or fewer than --count.`,
		Example: `  headroom consolidate -l pool=gpu
  headroom consolidate --level rack --count 1`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ConsolidateRequest{Nodes: &headroomv1.NodeSelection{}}
	flags := cmd.Flags()
	registerNodeSelection(flags, request.GetNodes())
	flags.StringVar(&request.Level, "level", "", "empty whole units of this topology `level`, such as rack, in place of single nodes")
	flags.Int32Var(&request.Count, "count", 0, "empty this `number` of nodes, or of units with --level (default: as many as --max-moves allows)")
	flags.Int32Var(&request.MaxMoves, "max-moves", 100, "evict at most this `number` of pods")
	request.Permissions = registerMovePermissions(flags, "the default priority")
	newQuery(cmd, func(q *query, _ []string) error {
		if request.GetMaxMoves() < 1 {
			return cli.BadInput(fmt.Errorf("--max-moves: %d is not above zero", request.GetMaxMoves()))
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		plan, err := fleet.Consolidate(cmd.Context(), request)
		if err != nil {
			return err
		}
		err = q.print(cmd, plan, func(style render.Style) string { return style.Consolidation(request, plan) })
		if err != nil {
			return err
		}
		return exitFor(plan.GetVerdict())
	})
	return cmd
}
