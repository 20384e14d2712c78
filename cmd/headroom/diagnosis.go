package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [KIND/]NAME",
		Short: "Explain why a pod or a workload waits, or was rejected",
		Long: `Explain why a pod, or the pods of a workload, have no node or were rejected by
their kubelet, and why a workload is suspended or waits in a queue. KIND is any
kind of workload that Headroom reads, written as for kubectl. A server also
remembers pods after they were deleted.`,
		Example: `  headroom why trainer-0 -n ml
  headroom why deployment/web
  headroom why rayjob/tune --kubeconfig ~/.kube/config`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "default", "`namespace` of the pod or workload")
	newQuery(cmd, func(q *query, args []string) error {
		request := &headroomv1.ExplainRequest{Namespace: *namespace, Name: args[0]}
		if kind, name, hasKind := strings.Cut(strings.Join(args, "/"), "/"); hasKind {
			request.Kind = kind
			request.Name = name
		}
		return callAndPrint(cmd, q, service.Explain, request, render.Style.Explanations)
	})
	return cmd
}

func pendingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pending",
		Short: "List the work that waits to start, grouped by cause",
		Long: `List the pods that have no node, the workloads that Kueue has not admitted, and
the suspended workloads in the files of --from. For each workload, show how long it
has waited, why it waits, and what would let it start.`,
		Example: `  headroom pending
  headroom pending -n ml --kubeconfig ~/.kube/config
  headroom pending --from cluster.json --limit 0 -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ListPendingRequest{}
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "", "list only the pods and workloads of this `namespace`")
	addAllNamespacesFlag(cmd)
	cmd.Flags().Int32Var(&request.Limit, "limit", 100, "list at most this `number` of workloads for each cause, the oldest first; 0 lists all")
	newQuery(cmd, func(q *query, _ []string) error {
		return callAndPrint(cmd, q, service.ListPending, request, render.Style.Pending)
	})
	return cmd
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "List the problems that make Headroom's answers uncertain, each with its fix",
		Long: `List the nodes with no exporter, a failing source or an unreadable policy, and
the aggregator's own faults, each with its fix.

Exit codes: 0 all is well, 1 there are problems.`,
		Example:           "  headroom doctor\n  headroom doctor --from worker-1.tar.gz",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	newQuery(cmd, func(q *query, _ []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		response, err := fleet.Diagnose(cmd.Context(), &headroomv1.DiagnoseRequest{})
		if err != nil {
			return err
		}
		err = q.print(cmd, response, func(style render.Style) string { return style.Problems(response) })
		if err != nil {
			return err
		}
		if len(response.Problems) > 0 {
			return cli.Exit(cli.ExitFailure)
		}
		return nil
	})
	return cmd
}
