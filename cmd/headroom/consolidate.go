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
		Long: `Find pods to evict, each with a node that is sure to admit its replacement, after which
whole nodes or racks are empty, and say what that frees. The same pods stay as for
'headroom make-room', and the least harmful nodes come first. Nothing is evicted.

Exit codes: 0 done, 3 fewer can be emptied than --count, or none.`,
		Example: `  headroom consolidate -l pool=gpu
  headroom consolidate --level rack --count 1`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ConsolidateRequest{Nodes: &headroomv1.NodeSelection{}}
	flags := cmd.Flags()
	registerNodeSelection(flags, request.GetNodes())
	flags.StringVar(&request.Level, "level", "", "empty whole units of this topology `level`, such as rack, and not single nodes")
	flags.Int32Var(&request.Count, "count", 0, "empty this `number` of nodes or units (default: as many as the moves allow)")
	flags.Int32Var(&request.MaxMoves, "max-moves", 100, "stop at most this `number` of pods")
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
