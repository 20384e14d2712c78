package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var incidentKinds = map[string]headroomv1.IncidentKind{
	"rejection":      headroomv1.IncidentKind_INCIDENT_KIND_REJECTION,
	"disagreement":   headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT,
	"shadow-refusal": headroomv1.IncidentKind_INCIDENT_KIND_SHADOW_REFUSAL,
	"unscheduled":    headroomv1.IncidentKind_INCIDENT_KIND_UNSCHEDULED,
}

func incidentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incidents [ID]",
		Short: "List rejected pods, wrong predictions, and nodes that the extender would have refused",
		Long: `List incidents. An incident is recorded when a kubelet rejects a pod, when Headroom's
prediction for a pod is wrong, when the scheduler extender in shadow mode would have
refused a node, or when a pod is deleted before it got a node.

With an ID, show one incident. -o evidence prints the node's state and the pod's
request as one file, from which 'headroom advise' repeats the decision.`,
		Example: `  headroom incidents --kind disagreement
  headroom incidents 42 -o evidence > 42.yaml
  headroom advise --from 42.yaml -f 42.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	request := &headroomv1.ListIncidentsRequest{}
	kind := choice{options: slices.Sorted(maps.Keys(incidentKinds))}
	kind.register(cmd, "kind", "", "list only the incidents of this `kind`")
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "", "list only the incidents of pods in this `namespace`")
	addAllNamespacesFlag(cmd)
	cmd.Flags().StringVar(&request.Node, "node", "", "list only the incidents of pods that were bound to this `node`")
	cmd.Flags().Int32Var(&request.PageSize, "limit", 100, "list at most this `number` of incidents, the newest first")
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
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(file)
	return err
}
