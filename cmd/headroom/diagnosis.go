package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// shortKinds maps kubectl's short names, such as "deploy", to the kinds that they stand for.
var shortKinds = map[string]string{"po": "pod", "deploy": "deployment", "rs": "replicaset", "sts": "statefulset", "ds": "daemonset"}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [KIND/]NAME",
		Short: "Explain why a pod is pending, or was rejected",
		Long: `Explain why a pod, or the pods of a workload, have no node or were rejected by
their kubelet. A server also remembers such pods after they were deleted.`,
		Example: `  headroom why trainer-0 -n ml
  headroom why deployment/web
  headroom why job/training --kubeconfig ~/.kube/config`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "default", "`namespace` of the pod or workload")
	newQuery(cmd, func(q *query, args []string) error {
		request := &headroomv1.ExplainRequest{Namespace: *namespace, Name: args[0]}
		if kind, name, hasKind := strings.Cut(strings.Join(args, "/"), "/"); hasKind {
			kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
			request.Kind = shortKinds[kind]
			request.Name = name
			if request.Kind == "" {
				request.Kind = strings.TrimSuffix(kind, "s")
			}
		}
		return callAndPrint(cmd, q, service.Explain, request, render.Style.Explanations)
	})
	return cmd
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "List what keeps advice from being certain, each with its fix",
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
