package main

import (
	"cmp"
	"context"
	"errors"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func holdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold",
		Short: "Reserve resources for a workload until its pods start",
		Long: `Find nodes for a workload and reserve their resources in one step, for all of the
workload's pods or for none. The reservation is called a hold. Give the workload as
for 'headroom advise'.

A pod uses the hold by naming it in the annotation headroom.dev/hold. The hold ends
when the nodes report all of its pods, when it is released, or when it expires.
A pod's share of pools and declared resources stays reserved until that pod ends.

Exit codes: 0 held, 3 no fit, 4 may fail and was not held.`,
		Example: `  headroom hold -f job.yaml --gang --require-level rack --id training && kubectl apply -f job.yaml
  headroom hold --cpus 8 --memory 32Gi --class licence=1 --ttl 1h --idempotency-key job-4711 -o json`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags requestFlags
	request := &headroomv1.CreateHoldRequest{}
	cmd.Flags().StringVar(&request.Id, "id", "", "`name` of the hold (default the name in the pods' headroom.dev/hold annotation, or a random name)")
	cmd.Flags().StringVar(&request.Owner, "owner", "", "`name` of the person or system that is responsible for the hold (default your user name)")
	cmd.Flags().StringVar(&request.IdempotencyKey, "idempotency-key", "",
		"if a hold was already taken with this `key`, return that hold and take no new hold")
	cmd.Flags().BoolVar(&request.AllowMayFail, "allow-may-fail", false, "take the hold even if a kubelet may reject a pod (MAY_FAIL)")
	ttl := cmd.Flags().Duration("ttl", 5*time.Minute, "how long the hold lasts unless it is renewed")
	q := newServerQuery(cmd, func(q *query, _ []string) (err error) {
		var notes []string
		request.Request, notes, err = flags.build(cmd, q)
		if err != nil {
			return err
		}
		if me, err := user.Current(); err == nil {
			request.Owner = cmp.Or(request.Owner, me.Username)
		}
		request.Ttl = durationpb.New(*ttl)
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		response, err := fleet.CreateHold(cmd.Context(), request)
		if err != nil {
			return err
		}
		response.Advice = cmp.Or(response.Advice, &headroomv1.Advice{})
		response.Advice.Warnings = slices.Concat(notes, response.Advice.Warnings)
		err = q.print(cmd, response, func(style render.Style) string { return style.Hold(response.Hold, response.Advice) })
		if err != nil {
			return err
		}
		if response.Hold == nil {
			return exitFor(response.Advice.Verdict)
		}
		state := response.Hold.State
		if state == headroomv1.HoldState_HOLD_STATE_EXPIRED || state == headroomv1.HoldState_HOLD_STATE_RELEASED {
			return errors.New("the hold of this idempotency key has ended, so no room is kept; use a new key")
		}
		return nil
	})
	flags.register(cmd, q)
	flags.registerRanking(cmd, q)
	return cmd
}

func holdsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "holds [ID]",
		Short:   "List the holds, or show one hold with its placements",
		Example: "  headroom holds\n  headroom holds --ended --node worker-1\n  headroom holds training",
		Args:    cobra.MaximumNArgs(1),
	}
	acceptNamespaceFlags(cmd)
	request := &headroomv1.ListHoldsRequest{}
	cmd.Flags().StringVar(&request.Owner, "owned-by", "", "list only the holds of this `owner`")
	cmd.Flags().StringVar(&request.Node, "node", "", "list only the holds on this `node`")
	cmd.Flags().BoolVar(&request.Ended, "ended", false, "also list the holds that have ended and reserve nothing")
	q := newServerQuery(cmd, func(q *query, args []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		if len(args) == 1 {
			hold, err := fleet.GetHold(cmd.Context(), &headroomv1.GetHoldRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return q.print(cmd, hold, func(style render.Style) string { return style.Hold(hold, hold.Advice) })
		}
		holds, err := listHolds(cmd.Context(), fleet, request)
		if err != nil {
			return err
		}
		return printHolds(cmd, q, holds)
	})
	cmd.ValidArgsFunction = q.completion(holdIDs)
	completeFlag(cmd, "node", q.completion(nodeNames))
	return cmd
}

func printHolds(cmd *cobra.Command, q *query, holds []*headroomv1.Hold) error {
	return q.print(cmd, &headroomv1.ListHoldsResponse{Holds: holds}, func(style render.Style) string { return style.Holds(holds) })
}

func listHolds(ctx context.Context, fleet service, request *headroomv1.ListHoldsRequest) (holds []*headroomv1.Hold, _ error) {
	for {
		page, err := fleet.ListHolds(ctx, request)
		if err != nil {
			return nil, err
		}
		holds = append(holds, page.Holds...)
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			return holds, nil
		}
	}
}

func holdIDs(ctx context.Context, fleet service) (ids []string) {
	holds, _ := listHolds(ctx, fleet, &headroomv1.ListHoldsRequest{}) // A shell has no place to show an error.
	for _, hold := range holds {
		ids = append(ids, hold.Id)
	}
	return ids
}

func renewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "renew ID...",
		Short:   "Extend holds, so that they expire later",
		Example: "  headroom renew training --ttl 30m",
	}
	ttl := cmd.Flags().Duration("ttl", 0, "how long from now the holds last (default the TTL that each hold already has)")
	return runForEachHold(cmd, func(fleet service, id string) (*headroomv1.Hold, error) {
		request := &headroomv1.RenewHoldRequest{Id: id}
		if cmd.Flags().Changed("ttl") {
			request.Ttl = durationpb.New(*ttl)
		}
		return fleet.RenewHold(cmd.Context(), request)
	})
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "release ID...", Short: "End holds, and free the resources that they reserve", Example: "  headroom release training"}
	return runForEachHold(cmd, func(fleet service, id string) (*headroomv1.Hold, error) {
		return fleet.ReleaseHold(cmd.Context(), &headroomv1.ReleaseHoldRequest{Id: id})
	})
}

// runForEachHold makes cmd call change for each hold ID among its arguments.
// A failure does not stop the command, so that one missing hold does not keep the others from being changed.
func runForEachHold(cmd *cobra.Command, change func(fleet service, id string) (*headroomv1.Hold, error)) *cobra.Command {
	cmd.Args = cobra.MinimumNArgs(1)
	q := newServerQuery(cmd, func(q *query, ids []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		// The first failure decides the exit code. Later failures are only printed.
		var failure error
		var holds []*headroomv1.Hold
		for _, id := range ids {
			hold, err := change(fleet, id)
			switch {
			case err == nil:
				holds = append(holds, hold)
			case failure == nil:
				failure = err
			default:
				cmd.PrintErrln("headroom:", forTerminal(err))
			}
		}
		if len(holds) == 0 {
			return failure
		}
		return cmp.Or(printHolds(cmd, q, holds), failure)
	})
	cmd.ValidArgsFunction = q.completion(holdIDs)
	return cmd
}
