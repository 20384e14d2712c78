package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type lister func(context.Context, *client, query) ([]string, error)

func variable(ctx context.Context, c *client, q query) (answer, error) {
	list, err := choose("list", cmp.Or(q.List, "nodes"), map[string]lister{
		"nodes":       nodeNames,
		"labelValues": labelValues,
		"classes":     classNames,
		"topologies":  topologyNames,
		"resources":   historyResources,
		"groups":      historyGroups,
	})
	if err != nil {
		return answer{}, err
	}
	names, err := list(ctx, c, q)
	if err != nil {
		return answer{}, err
	}
	slices.Sort(names)
	sample, err := c.hasSamples(ctx)
	return answer{frames: table(data.NewField("text", nil, slices.Compact(names))), sample: sample}, err
}

func (c *client) eachNode(ctx context.Context, selector string, visit func(*headroomv1.Node)) error {
	const largestPage = 5000
	token := ""
	for {
		page, err := c.nodePage(ctx, selector, largestPage, token)
		if err != nil {
			return err
		}
		for _, node := range page.GetNodes() {
			visit(node)
		}
		token = page.GetNextPageToken()
		if token == "" {
			return nil
		}
	}
}

func nodeNames(ctx context.Context, c *client, q query) (names []string, err error) {
	err = c.eachNode(ctx, q.LabelSelector, func(node *headroomv1.Node) { names = append(names, node.GetName()) })
	return names, err
}

func labelValues(ctx context.Context, c *client, q query) (values []string, err error) {
	if q.Label == "" {
		return nil, errors.New("label: give the key of a node label")
	}
	err = c.eachNode(ctx, q.LabelSelector, func(node *headroomv1.Node) {
		if value, has := node.GetLabels()[q.Label]; has {
			values = append(values, value)
		}
	})
	return values, err
}

func classNames(ctx context.Context, c *client, _ query) ([]string, error) {
	var reply headroomv1.ListClassesResponse
	err := c.get(ctx, "/v1/classes", nil, &reply)
	return mapped(reply.GetClasses(), (*headroomv1.Class).GetName), err
}

func topologyNames(ctx context.Context, c *client, _ query) ([]string, error) {
	var reply headroomv1.ListTopologiesResponse
	err := c.get(ctx, "/v1/topologies", nil, &reply)
	return mapped(reply.GetTopologies(), (*headroomv1.Topology).GetName), err
}

// Only the names of series are wanted here, so the whole range is one step.

func historyResources(ctx context.Context, c *client, q query) ([]string, error) {
	reply, err := c.history(ctx, q, q.period.Duration(), url.Values{})
	return mapped(reply.GetSeries(), (*headroomv1.Series).GetResource), err
}

func historyGroups(ctx context.Context, c *client, q query) ([]string, error) {
	if q.GroupBy == "" {
		return nil, errors.New("groupBy: give namespace, a level, a label or cause")
	}
	params := url.Values{"groupBy": {q.GroupBy}}
	if q.GroupBy == "cause" {
		params.Set("pending", "true") // Only waiting work has causes.
	}
	reply, err := c.history(ctx, q, q.period.Duration(), params)
	return mapped(reply.GetSeries(), (*headroomv1.Series).GetGroup), err
}
