package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// shortKinds is kubectl's.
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
		if kind, name, both := strings.Cut(strings.Join(args, "/"), "/"); both {
			kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
			request.Kind = shortKinds[kind]
			request.Name = name
			if request.Kind == "" {
				request.Kind = strings.TrimSuffix(kind, "s")
			}
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		response, err := fleet.Explain(cmd.Context(), request)
		if err != nil {
			return err
		}
		return q.print(cmd, response, func(style render.Style) string { return style.Explanations(response) })
	})
	return cmd
}

var incidentKinds = map[string]headroomv1.IncidentKind{
	"rejection":      headroomv1.IncidentKind_INCIDENT_KIND_REJECTION,
	"disagreement":   headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT,
	"shadow-refusal": headroomv1.IncidentKind_INCIDENT_KIND_SHADOW_REFUSAL,
	"unscheduled":    headroomv1.IncidentKind_INCIDENT_KIND_UNSCHEDULED,
}

func incidentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incidents [ID]",
		Short: "List rejected pods, wrong predictions and the extender's shadow refusals",
		Long: `List the pods that a kubelet rejected, that Headroom predicted wrongly, that the
extender would have refused some nodes, or that were deleted without a node.
With an ID, show one. -o evidence prints its node and request as one file.`,
		Example: `  headroom incidents --kind disagreement
  headroom incidents 42 -o evidence > 42.yaml
  headroom advise --from 42.yaml -f 42.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ListIncidentsRequest{}
	kind := choice{options: slices.Sorted(maps.Keys(incidentKinds))}
	kind.register(cmd, "kind", "", "list only this `kind`")
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "", "list only the pods of this `namespace`")
	cmd.Flags().StringVar(&request.Node, "node", "", "list only the pods that were bound to this `node`")
	cmd.Flags().Int32Var(&request.PageSize, "limit", 100, "list at most this `number`, the newest first")
	q := newServerQuery(cmd, func(q *query, args []string) error {
		fleet, err := q.open(cmd)
		switch {
		case err != nil:
			return err
		case len(args) == 1:
			return showIncident(cmd, q, fleet, args[0])
		case q.format.value == "evidence":
			return cli.BadInput(errors.New("-o evidence needs the ID of one incident"))
		}
		request.Kind = incidentKinds[kind.value]
		page, err := fleet.ListIncidents(cmd.Context(), request)
		if err != nil {
			return err
		}
		return q.print(cmd, page, func(style render.Style) string { return style.Incidents(page) })
	}, "evidence")
	completeFlag(cmd, "node", q.completion(nodeNames))
	return cmd
}

func showIncident(cmd *cobra.Command, q *query, fleet service, number string) error {
	id, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return cli.BadInput(fmt.Errorf("%q is not an incident's number, as 'headroom incidents' lists them", number))
	}
	incident, err := fleet.GetIncident(cmd.Context(), &headroomv1.GetIncidentRequest{Id: id})
	switch {
	case err != nil:
		return err
	case q.format.value != "evidence":
		return q.print(cmd, incident, func(style render.Style) string { return style.Incident(incident) })
	case incident.NodeState == nil:
		return cli.BadInput(fmt.Errorf("incident %d has the state of no node; -o yaml prints what it has", id))
	}
	file, err := render.Evidence(incident)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(file)
	}
	return err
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
		if err == nil {
			err = q.print(cmd, response, func(style render.Style) string { return style.Problems(response) })
		}
		if err == nil && len(response.Problems) > 0 {
			return cli.Exit(cli.ExitFailure)
		}
		return err
	})
	return cmd
}
