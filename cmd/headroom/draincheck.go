package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func drainCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain-check [NODE...]",
		Short: "Say what would block a drain, what would be lost, and where each pod would go",
		Long: `Say whether some nodes can be drained at the same time. The check covers disruption
budgets, annotations that forbid eviction, pods with no controller, local storage and
gangs, and it finds a new node for each pod. Nothing is cordoned or evicted.

With --batches, divide the nodes into batches that are each safe to drain, as for an
upgrade. Each batch must be back in service before the next batch is drained.

With --outage, check a sudden loss of the nodes. Nothing can block an outage, so the
answer names the pods that would not come back.

Exit codes: 0 safe, 3 blocked or something would be lost, 4 may fail.`,
		Example: `  headroom drain-check worker-1 worker-2
  headroom drain-check -l pool=gpu --batches
  headroom drain-check --unit rack-7 --outage`,
	}
	request := &headroomv1.DrainRequest{Nodes: &headroomv1.NodeSelection{}}
	flags := cmd.Flags()
	registerNodeSelection(flags, request.GetNodes())
	flags.BoolVar(&request.Outage, "outage", false, "check a sudden loss of the nodes, in place of a drain")
	flags.BoolVar(&request.Batches, "batches", false, "divide the nodes into batches that are safe to drain one after another")
	flags.Int32Var(&request.MaxBatchSize, "max-batch-size", 0, "put at most this `number` of nodes in a batch; implies --batches")
	request.Permissions = registerDrainPermissions(flags)
	q := newQuery(cmd, func(q *query, args []string) error {
		nodes := request.GetNodes()
		nodes.Names = nodeNamesIn(args)
		if len(args) == 0 && nodes.GetLabelSelector() == "" && nodes.GetUnit() == "" {
			return cli.BadInput(errors.New("name the nodes, or give --selector or --unit"))
		}
		request.Batches = request.GetBatches() || flags.Changed("max-batch-size")
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		check, err := fleet.CheckDrain(cmd.Context(), request)
		if err != nil {
			return err
		}
		err = q.print(cmd, check, func(style render.Style) string { return style.DrainCheck(request, check) })
		if err != nil {
			return err
		}
		return exitFor(check.GetVerdict())
	})
	complete := q.completion(nodeNames)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return complete(cmd, nil, prefix)
	}
	return cmd
}

func registerNodeSelection(flags *pflag.FlagSet, nodes *headroomv1.NodeSelection) {
	flags.StringVarP(&nodes.LabelSelector, "selector", "l", "", "consider only the nodes that match this label `selector`")
	flags.StringVar(&nodes.Unit, "unit", "", "consider only the nodes of the topology unit, such as a rack, with this `name` or path")
	flags.StringVar(&nodes.Topology, "topology", "", "look for --unit in the topology of this `name`")
}

// nodeNamesIn returns the names in some arguments, which may be written as node/NAME, as 'kubectl get -o name' prints them.
func nodeNamesIn(args []string) []string {
	var names []string
	for _, arg := range args {
		names = append(names, strings.TrimPrefix(arg, "node/"))
	}
	return names
}
