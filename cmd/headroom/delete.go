package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// deleteNodes stops at the first node that cannot be deleted. It prints the nodes that were deleted before that one.
func deleteNodes(cmd *cobra.Command, q *query, names []string) error {
	if slices.Contains(names, "") {
		return cli.BadInput(errors.New("give the name of each node, as 'headroom nodes' lists them"))
	}
	fleet, err := q.open(cmd)
	if err != nil {
		return err
	}
	deleted := &headroomv1.ListNodesResponse{}
	for _, name := range names {
		var response *headroomv1.DeleteNodeResponse
		response, err = fleet.DeleteNode(cmd.Context(), &headroomv1.DeleteNodeRequest{Name: name})
		if err != nil {
			break
		}
		deleted.Nodes = append(deleted.Nodes, &headroomv1.Node{Name: response.GetName()})
		deleted.Warnings = append(deleted.Warnings, response.GetWarnings()...)
	}
	if len(deleted.GetNodes()) == 0 {
		return err
	}
	printErr := q.print(cmd, deleted, func(style render.Style) string {
		return style.DeletedNodes(deleted.GetNodes()) + style.Warnings(deleted.GetWarnings())
	})
	return cmp.Or(printErr, err)
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete KIND NAME...",
		Short: "Delete classes, pools, topologies, workload kinds or nodes, keeping their history",
		Long: `Delete classes, pools, topologies or workload kinds, keeping their revisions.

'headroom delete node' removes a node that is gone for good from the fleet. The
node's history is kept, and the node comes back if its exporter reports again. A node
of a watched cluster leaves the fleet when its Node object is deleted.`,
		Example: "  headroom delete class gpu.high.mem\n  headroom delete pool licences\n  headroom delete node worker-1",
		Args:    cobra.MinimumNArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			words, directive := completeKind(cmd, args, prefix)
			if len(args) == 0 {
				words = append(words, "node")
			}
			return words, directive
		},
	}
	newQuery(cmd, func(q *query, args []string) error {
		if strings.EqualFold(args[0], "node") || strings.EqualFold(args[0], "nodes") {
			return deleteNodes(cmd, q, args[1:])
		}
		kinds, err := kindsOf(args[0])
		if err != nil {
			return fmt.Errorf("%w, nor node", err)
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		deleted := &headroomv1.ListObjectsResponse{}
		for _, name := range args[1:] {
			var last *headroomv1.Object
			last, err = tryKinds(kinds, func(kind string) (*headroomv1.Object, error) {
				return fleet.DeleteObject(cmd.Context(), &headroomv1.DeleteObjectRequest{Kind: kind, Name: name})
			})
			if err != nil {
				break
			}
			deleted.Objects = append(deleted.Objects, last)
		}
		if len(deleted.GetObjects()) == 0 {
			return err
		}
		printErr := q.print(cmd, deleted, func(style render.Style) string { return style.Objects(deleted.GetObjects()) })
		return cmp.Or(printErr, err)
	})
	return cmd
}
