package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func makeRoomCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "make-room",
		Short: "Find a few pod moves after which a pod or a gang fits",
		Long: `Find a few pods to evict so that a new pod or gang fits. Give the new pod or gang as
for 'headroom advise'. A pod is moved only if another node is sure to admit its
replacement. Nothing is evicted.

Pods of low priority move first. Moving one pod of a gang counts as moving the whole
gang. Disruption budgets are respected. These pods are not moved: DaemonSet pods,
static pods, pods with no controller, pods with an annotation that forbids eviction,
and pods of a higher priority than the new pod.

Exit codes, after the moves: 0 fits, 3 no moves were found, 4 may fail.`,
		Example: `  headroom make-room --cpus 32 --memory 128Gi --device nvidia.com/gpu=4
  kubectl get nodes,pods,pdb -A -o json | headroom make-room --from - -f job.yaml --gang --require-level rack`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags requestFlags
	request := &headroomv1.MakeRoomRequest{}
	cmd.Flags().Int32Var(&request.MaxMoves, "max-moves", 10, "evict at most this `number` of pods")
	request.Permissions = registerMovePermissions(cmd.Flags(), "the new pod's priority")
	q := newQuery(cmd, func(q *query, _ []string) (err error) {
		if request.GetMaxMoves() < 1 {
			return cli.BadInput(fmt.Errorf("--max-moves: %d is not above zero", request.GetMaxMoves()))
		}
		var notes []string
		request.Request, notes, err = flags.build(cmd, q)
		if err != nil {
			return err
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		plan, err := fleet.MakeRoom(cmd.Context(), request)
		if err != nil {
			return err
		}
		plan.Warnings = slices.Concat(notes, plan.GetWarnings())
		err = q.print(cmd, plan, func(style render.Style) string { return style.Moves(plan) })
		if err != nil {
			return err
		}
		return exitFor(plan.GetAdvice().GetVerdict())
	})
	flags.register(cmd, q)
	flags.registerRanking(cmd, q)
	return cmd
}
