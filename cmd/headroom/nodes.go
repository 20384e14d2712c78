package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the nodes, with the resources that are requested on each node",
		Example: `  headroom nodes
  headroom nodes -l 'rack=r1,!spot' -o json
  kubectl get nodes,pods -A -o json | headroom nodes --from -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	acceptNamespaceFlags(cmd)
	selector := cmd.Flags().StringP("selector", "l", "", "list only nodes that match this label `selector`")
	newQuery(cmd, func(q *query, _ []string) error {
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		list, err := listNodes(cmd.Context(), fleet, *selector, q.at)
		if err != nil {
			return err
		}
		return q.print(cmd, list, func(style render.Style) string {
			return style.Nodes(list.GetNodes()) + style.Warnings(list.GetWarnings())
		})
	}).withAt(cmd)
	return cmd
}

func listNodes(ctx context.Context, fleet service, selector, at string) (*headroomv1.ListNodesResponse, error) {
	request := &headroomv1.ListNodesRequest{PageSize: 5000, LabelSelector: selector, At: at}
	var nodes []*headroomv1.Node
	for {
		page, err := fleet.ListNodes(ctx, request)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, page.Nodes...)
		if page.NextPageToken == "" {
			return &headroomv1.ListNodesResponse{Nodes: nodes, Warnings: page.GetWarnings()}, nil
		}
		request.PageToken = page.NextPageToken
	}
}

func nodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node NAME",
		Short: "Draw one node: its NUMA nodes, CPUs, memory, devices and their owners",
		Example: `  headroom node worker-1
  headroom node worker-1 --from worker-1.tar.gz
  headroom node worker-1 -o yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give the name of one node, as 'headroom nodes' lists them")
			}
			return nil
		},
	}
	acceptNamespaceFlags(cmd)
	q := newQuery(cmd, func(q *query, args []string) error {
		request := &headroomv1.GetNodeRequest{Name: args[0], At: q.at}
		return callAndPrint(cmd, q, service.GetNode, request, func(style render.Style, node *headroomv1.Node) string {
			return style.Node(node) + style.Warnings(node.GetWarnings())
		})
	}).withAt(cmd)
	cmd.ValidArgsFunction = q.completion(nodeNames)
	return cmd
}

func nodeNames(ctx context.Context, fleet service) (names []string) {
	list, _ := listNodes(ctx, fleet, "", "") // A shell has no place to show an error.
	for _, node := range list.GetNodes() {
		names = append(names, node.Name)
	}
	return names
}
