package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func topologyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topology [NAME]",
		Short: "Draw the network as a tree, with the free resources in each rack or other unit",
		Long: `Draw a topology as a tree, with the free CPUs, memory and devices in each unit.
A unit is a group of nodes at one level of the tree, such as a rack or a block.
Without a NAME, list the topologies and draw the first topology.

Given a pod, as for 'headroom advise', also count how many copies of the pod each
unit would admit.`,
		Example: `  headroom topology
  headroom topology --cpus 8 --memory 32Gi --device nvidia.com/gpu=2 --depth block
  headroom topology kubernetes --unit spine-1/block-4 --depth node
  kubectl get nodes,pods -A -o json | headroom topology --from -`,
		Args: cobra.MaximumNArgs(1),
	}
	depth := cmd.Flags().String("depth", "",
		"lowest topology `level` to draw, by name or by number from 1 at the top (default as deep as 100 rows allow)")
	unit := cmd.Flags().String("unit", "", "draw only the unit at this `path`, such as spine-1/block-4")
	var flags requestFlags
	q := newQuery(cmd, func(q *query, args []string) (err error) {
		request := &headroomv1.CountTopologyFitsRequest{
			Name:  strings.Join(args, ""),
			Depth: *depth,
			Unit:  *unit,
			At:    q.at,
		}
		var notes []string
		hasWorkload := len(flags.manifests.paths) > 0 || flags.pod.isSet()
		hasWorkloadOptions := len(flags.candidates) > 0 || len(flags.alignment) > 0
		if hasWorkload || hasWorkloadOptions {
			request.Workload, notes, err = flags.build(cmd, q)
			if err != nil {
				return err
			}
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		list := &headroomv1.ListTopologiesResponse{}
		if request.GetName() == "" {
			list, err = fleet.ListTopologies(cmd.Context(), &headroomv1.ListTopologiesRequest{At: q.at})
			if err != nil {
				return err
			}
			if len(list.GetTopologies()) == 0 {
				return errors.New("the server lists no topology; is --server the aggregator's REST address?")
			}
			request.Name = list.GetTopologies()[0].GetName()
		}
		tree, err := getTopologyTree(cmd.Context(), fleet, request)
		if err != nil {
			return err
		}
		tree.Warnings = slices.Concat(notes, tree.GetWarnings())
		if len(list.GetTopologies()) == 0 {
			return q.print(cmd, tree, func(style render.Style) string { return style.Topology(tree) })
		}
		list.Topologies[0] = tree
		return q.print(cmd, list, func(style render.Style) string { return style.Topologies(list) })
	}).withAt(cmd)
	flags.register(cmd, q)
	cmd.ValidArgsFunction = q.completion(topologyNames)
	cmd.AddCommand(lintCommand())
	return cmd
}

func getTopologyTree(ctx context.Context, fleet service, request *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error) {
	if request.GetWorkload() != nil {
		return fleet.CountTopologyFits(ctx, request)
	}
	return fleet.GetTopology(ctx, &headroomv1.GetTopologyRequest{
		Name:  request.GetName(),
		Depth: request.GetDepth(),
		Unit:  request.GetUnit(),
		At:    request.GetAt(),
	})
}

func lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [NAME]",
		Short: "Find faults in the topologies",
		Long: `Find the faults that would lead to wrong placements, in one topology or in all
topologies:

  - a switch that has two parents
  - nodes that lack a level's label
  - nodes that are in the topology and not in the fleet, or the other way round
  - a level with a lower latency than a level below it
  - annotations that cannot be read

Exit codes: 0 nothing found, 1 findings.`,
		Example: `  headroom topology lint
  headroom topology lint --from nodes.json --from topology.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	q := newQuery(cmd, func(q *query, args []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		lint, err := fleet.LintTopologies(cmd.Context(), &headroomv1.LintTopologiesRequest{Topology: strings.Join(args, "")})
		if err != nil {
			return err
		}
		err = q.print(cmd, lint, func(style render.Style) string { return style.Findings(lint) })
		if err != nil {
			return err
		}
		if len(lint.GetFindings()) > 0 {
			return cli.Exit(cli.ExitFailure)
		}
		return nil
	})
	cmd.ValidArgsFunction = q.completion(topologyNames)
	return cmd
}

func topologyNames(ctx context.Context, fleet service) (names []string) {
	list, _ := fleet.ListTopologies(ctx, &headroomv1.ListTopologiesRequest{}) // A shell has no place to show an error.
	for _, topology := range list.GetTopologies() {
		names = append(names, topology.GetName())
	}
	return names
}
