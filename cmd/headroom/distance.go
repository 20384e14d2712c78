package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func distanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "distance {NODE NODE... | -l SELECTOR | --within NODE [DEVICE...]}",
		Short: "Show how far apart nodes are, or the devices of one node",
		Long: `Show the lowest topology level that two nodes have in common, such as a rack, with
the hops, latency and lowest bandwidth between them. For 3 to 200 nodes, show a matrix.

With --within, show one node's NUMA distances and the link between each pair of its
devices. A DEVICE is an id, PCI address, UUID, resource or kind. With no DEVICE, all
of the node's devices are shown.`,
		Example: `  headroom distance worker-1 worker-2
  headroom distance -l nvidia.com/gpu.present=true --topology nvlink
  headroom distance --within worker-1
  headroom distance --within worker-1 gpu infiniband --from worker-1.tar.gz`,
		Args: cobra.ArbitraryArgs,
	}
	selector := cmd.Flags().StringP("selector", "l", "", "measure between the nodes that match this label `selector`")
	topology := cmd.Flags().String("topology", "", "`name` of the topology to measure in (default the first topology that has all of the nodes)")
	within := cmd.Flags().String("within", "", "measure between the NUMA nodes and the devices of this `node`")
	q := newQuery(cmd, func(q *query, args []string) error {
		hasNetworkFlags := *selector != "" || *topology != ""
		byNames := len(args) >= 2 && *selector == ""
		bySelector := len(args) == 0 && *selector != ""
		choosesNodes := byNames || bySelector
		switch {
		case *within != "" && hasNetworkFlags:
			return cli.BadInput(errors.New("--within is about one node, so it takes neither --selector nor --topology"))
		case *within == "" && !choosesNodes:
			return cli.BadInput(errors.New("give either two or more nodes, or -l SELECTOR, or --within NODE"))
		}
		if *within != "" {
			request := &headroomv1.GetDistancesWithinRequest{Name: *within, Devices: args}
			return callAndPrint(cmd, q, service.GetDistancesWithin, request, render.Style.Within)
		}
		request := &headroomv1.GetDistancesRequest{Nodes: args, LabelSelector: *selector, Topology: *topology}
		return callAndPrint(cmd, q, service.GetDistances, request, render.Style.Distances)
	})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if *within != "" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return q.completion(nodeNames)(cmd, nil, prefix)
	}
	completeFlag(cmd, "within", q.completion(nodeNames))
	completeFlag(cmd, "topology", q.completion(topologyNames))
	return cmd
}
