package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// planFlags describe the demand that a purchase is planned for, and the hardware to choose from.
type planFlags struct {
	growth    string
	nodeTypes []string
	captures  []string
	workloads workloadFlags
}

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan --by DATE",
		Short: "Say which nodes to buy, and by when",
		Long: `Say how many nodes of which type the fleet needs up to a date. The demand is the growth
of the running work, the work that waits now, and any workloads given. The answer is
checked by placing the whole demand on a copy of the fleet with the new nodes.

The growth is forecast from the aggregator's history, which must cover 21 days.
Without that much history, state the growth with --growth.

Exit codes: 0 the plan is enough; 3 planned, growing or displaced pods fit on no node
type; 4 the plan is in doubt, as when some waiting work fits on no node type.`,
		Example: `  headroom plan --by 2027-06-03
  headroom plan --by 180d --growth 5% --survive rack
  headroom plan --by 90d --workload training.yaml=4 --node-type b200.yaml`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var f planFlags
	request := &headroomv1.PlanPurchaseRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.By, "by", "", "the `date` until which the fleet must have enough capacity, such as 2027-06-03 or 90d")
	flags.StringVar(&f.growth, "growth", "", "assume that demand grows each month by this `percentage` of today's running pods (default the forecast)")
	flags.BoolVar(&request.IgnorePending, "ignore-pending", false, "leave pending pods and workloads out of the demand")
	flags.StringVar(&request.Survive, "survive", "",
		"keep enough capacity to lose one unit of this topology `level`, such as rack, or one node with the value node")
	flags.StringSliceVar(&request.Like, "like", nil,
		"consider buying the types of these `nodes`, separated by commas (default the fleet's commonest types)")
	flags.StringArrayVar(&f.nodeTypes, "node-type", nil, "consider buying the types that the NodeType objects in this `file` describe; repeatable")
	flags.StringArrayVar(&f.captures, "node-capture", nil, "consider buying machines like the node in the capture at this `path`; repeatable")
	q := newQuery(cmd, func(q *query, _ []string) error {
		notes, err := f.fill(request, cmd, q)
		if err != nil {
			return cli.BadInput(err)
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		plan, err := fleet.PlanPurchase(cmd.Context(), request)
		if err != nil {
			return err
		}
		plan.Warnings = slices.Concat(notes, plan.GetWarnings())
		err = q.print(cmd, plan, func(style render.Style) string { return style.PurchasePlan(plan) })
		if err != nil {
			return err
		}
		return exitFor(plan.GetVerdict())
	})
	f.workloads.register(cmd, q)
	completeFlag(cmd, "like", q.completion(nodeNames))
	// A plan is for the whole fleet, and chooses no node for a user to see.
	for _, name := range []string{"candidates", "align", "alternatives", "strategy", "explain"} {
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

func (f *planFlags) fill(request *headroomv1.PlanPurchaseRequest, cmd *cobra.Command, q *query) (notes []string, err error) {
	if request.GetBy() == "" {
		return nil, errors.New("--by is required: give the date that the fleet must last until, or a span such as 90d")
	}
	if f.growth != "" {
		growth, err := figure.ParseGrowth(f.growth)
		if err != nil {
			return nil, fmt.Errorf("--growth: %w", err)
		}
		request.GrowthPerMonth = &growth
	}
	for _, path := range f.nodeTypes {
		content, err := readRequest(path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		request.NodeTypeFiles = append(request.NodeTypeFiles, &headroomv1.ManifestFile{Name: load.Name(path), Content: content})
	}
	options := load.Options{Fleet: capturesOf{request}, Stdin: cmd.InOrStdin(), Note: func(note string) { notes = append(notes, note) }}
	if err := load.Paths(cmd.Context(), f.captures, options); err != nil {
		return nil, fmt.Errorf("--node-capture: %w", err)
	}
	var more []string
	request.Workload, more, err = f.workloads.build(cmd, q)
	return append(notes, more...), err
}

// capturesOf adds the captures that are loaded to a request.
type capturesOf struct {
	request *headroomv1.PlanPurchaseRequest
}

func (c capturesOf) AddSnapshot(snapshot *headroomv1.NodeSnapshot) error {
	c.request.Captures = append(c.request.Captures, snapshot)
	return nil
}

func (capturesOf) AddObjects(_ io.Reader, source string) ([]string, error) {
	return nil, fmt.Errorf("%s is not a capture; a NodeType goes after --node-type", source)
}
