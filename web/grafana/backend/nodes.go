package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"golang.org/x/sync/errgroup"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxTableNodes limits the size of a table, since each node in it takes a call to the aggregator.
const maxTableNodes = 200

func (c *client) nodePage(ctx context.Context, selector string, size int, token string) (*headroomv1.ListNodesResponse, error) {
	page := &headroomv1.ListNodesResponse{}
	params := url.Values{"labelSelector": {selector}, "pageSize": {strconv.Itoa(size)}, "pageToken": {token}}
	return page, c.get(ctx, "/v1/nodes", params, page)
}

func (c *client) hasSamples(ctx context.Context) (bool, error) {
	page, err := c.nodePage(ctx, "headroom.dev/sample=true", 1, "")
	return len(page.GetNodes()) > 0, err
}

// nodePath returns the API path of a node. It refuses a name that would lead to another route.
func nodePath(name string) (string, error) {
	if strings.Trim(name, ".") == "" || strings.Contains(name, "/") {
		return "", fmt.Errorf("nodes: %.253q is not a node's name", name)
	}
	return "/v1/nodes/" + url.PathEscape(name), nil
}

func (c *client) tableNodeNames(ctx context.Context, q query) ([]string, error) {
	if len(q.Nodes) > 0 && q.LabelSelector != "" {
		return nil, errors.New("give either nodes or a labelSelector")
	}
	names := slices.Compact(slices.Sorted(slices.Values(q.Nodes)))
	if len(names) == 0 {
		page, err := c.nodePage(ctx, q.LabelSelector, maxTableNodes+1, "")
		if err != nil {
			return nil, err
		}
		names = mapped(page.GetNodes(), (*headroomv1.Node).GetName)
	}
	if len(names) > maxTableNodes {
		return nil, fmt.Errorf("past the limit of %d nodes in a table; give fewer nodes or a narrower labelSelector", maxTableNodes)
	}
	return names, nil
}

// tableNodes returns the query's nodes with their snapshots, in order of name.
func (c *client) tableNodes(ctx context.Context, q query) ([]*headroomv1.Node, error) {
	names, err := c.tableNodeNames(ctx, q)
	if err != nil {
		return nil, err
	}
	nodes := make([]*headroomv1.Node, len(names))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(4)
	for i, name := range names {
		calls.Go(func() error {
			path, err := nodePath(name)
			if err != nil {
				return err
			}
			nodes[i] = &headroomv1.Node{}
			return c.get(ctx, path, nil, nodes[i])
		})
	}
	return nodes, calls.Wait()
}

// nodeTable returns a table about nodes, with warnings that name the nodes whose data is stale or incomplete.
func nodeTable(nodes []*headroomv1.Node, columns ...*data.Field) answer {
	a := answer{frames: table(columns...), sample: slices.ContainsFunc(nodes, (*headroomv1.Node).GetSample)}
	for _, node := range nodes {
		a.warnings = append(a.warnings, node.GetWarnings()...)
	}
	a.warnings = slices.Compact(a.warnings)
	warn := func(text string, applies func(*headroomv1.Node) bool) {
		var names []string
		for _, node := range nodes {
			if applies(node) {
				names = append(names, node.GetName())
			}
		}
		if len(names) > 0 {
			a.warnings = append(a.warnings, text+": "+strings.Join(names, ", "))
		}
	}
	warn("Stale, and shown as last reported", (*headroomv1.Node).GetStale)
	warn("No exporter has described the machine of", func(n *headroomv1.Node) bool { return n.GetSnapshot().GetMachine() == nil })
	warn("A source is failing on", func(n *headroomv1.Node) bool { return len(n.GetSummary().GetFailedSources()) > 0 })
	return a
}
