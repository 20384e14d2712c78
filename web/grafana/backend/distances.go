package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// samePath is the path on a matrix's diagonal.
const samePath = "same"

func distances(ctx context.Context, c *client, q query) (answer, error) {
	measure, err := choose("between", cmp.Or(q.Between, "nodes"), map[string]answerer{
		"nodes":     nodeDistances,
		"numaNodes": numaDistances,
		"devices":   deviceDistances,
	})
	if err != nil {
		return answer{}, err
	}
	return measure(ctx, c, q)
}

// matrix returns the "from" and "to" columns of a table with a row for each ordered pair of names, and the cell of each row.
// Each name is also paired with itself, so that Grafana lays out both axes in the same order.
func matrix[Cell any](names []string, cell func(from, to int) Cell) (ends []*data.Field, cells []Cell) {
	var froms, tos []string
	for i, from := range names {
		for j, to := range names {
			froms = append(froms, from)
			tos = append(tos, to)
			cells = append(cells, cell(i, j))
		}
	}
	return []*data.Field{data.NewField("from", nil, froms), data.NewField("to", nil, tos)}, cells
}

// symmetric makes a matrix from a list that has each pair once.
// The list pairs the first name with each later name, then the second name with each later name, and so on.
func symmetric[Pair any](names []string, pairs []*Pair) ([]*data.Field, []*Pair, error) {
	n := len(names)
	if len(pairs) != n*(n-1)/2 {
		return nil, nil, noAnswer("Headroom gave %d distances between %d things", len(pairs), n)
	}
	ends, cells := matrix(names, func(from, to int) *Pair {
		if from == to {
			return nil
		}
		low := min(from, to)
		high := max(from, to)
		pairsOfEarlierNames := low*n - low*(low+1)/2
		return pairs[pairsOfEarlierNames+high-low-1]
	})
	return ends, cells, nil
}

func nodeDistances(ctx context.Context, c *client, q query) (answer, error) {
	var reply headroomv1.Distances
	params := url.Values{"nodes": q.Nodes, "labelSelector": {q.LabelSelector}, "topology": {q.Topology}}
	if err := c.get(ctx, "/v1/distances", params, &reply); err != nil {
		return answer{}, err
	}
	ends, pairs, err := symmetric(reply.GetNodes(), reply.GetPairs())
	if err != nil {
		return answer{}, err
	}
	type pair = *headroomv1.NodeDistance
	return answer{sample: reply.GetSample(), frames: table(append(ends,
		column("hops", pairs, func(p pair) *int32 { return nullIfZero(p.GetLink().GetHops()) }),
		withUnit("s", column("latencySeconds", pairs, func(p pair) *float64 { return seconds(p.GetLink().GetLatency()) })),
		withUnit("bps", column("bandwidthBitsPerSecond", pairs, func(p pair) *float64 { return bitsPerSecond(p.GetLink().GetBandwidth()) })),
		column("level", pairs, func(p pair) *string { return nullIfZero(p.GetLevel()) }),
		column("unit", pairs, func(p pair) *string { return nullIfZero(p.GetUnit()) }),
		column("path", pairs, certainty),
	)...)}, nil
}

func certainty(pair *headroomv1.NodeDistance) string {
	switch {
	case pair == nil:
		return samePath
	case pair.GetDisconnected():
		return "disconnected"
	case pair.GetUncertain():
		return "uncertain"
	}
	return "known"
}

func seconds(latency string) *float64 {
	span, err := time.ParseDuration(latency)
	if err != nil {
		return nil
	}
	return new(span.Seconds())
}

var rateExponents = strings.NewReplacer("kbps", "e3", "Mbps", "e6", "Gbps", "e9", "Tbps", "e12", "bps", "")

func bitsPerSecond(bandwidth string) *float64 {
	rate, err := strconv.ParseFloat(rateExponents.Replace(bandwidth), 64)
	if err != nil {
		return nil
	}
	return &rate
}

func onlyNodePath(q query) (string, error) {
	if len(q.Nodes) != 1 {
		return "", fmt.Errorf("nodes: give one node for the distances between its %s, not %d", q.Between, len(q.Nodes))
	}
	return nodePath(q.Nodes[0])
}

// numaDistances reads the snapshot, since the route for distances refuses a node with very many devices.
func numaDistances(ctx context.Context, c *client, q query) (answer, error) {
	path, err := onlyNodePath(q)
	if err != nil {
		return answer{}, err
	}
	var node headroomv1.Node
	if err := c.get(ctx, path, nil, &node); err != nil {
		return answer{}, err
	}
	numa := node.GetSnapshot().GetMachine().GetNumaNodes()
	names := mapped(numa, func(n *headroomv1.NumaNode) string { return strconv.Itoa(int(n.GetId())) })
	ends, cells := matrix(names, func(from, to int) int32 {
		if row := numa[from].GetDistances(); to < len(row) {
			return row[to]
		}
		return 0
	})
	return nodeTable([]*headroomv1.Node{&node}, append(ends, column("distance", cells, nullIfZero[int32]))...), nil
}

func deviceDistances(ctx context.Context, c *client, q query) (answer, error) {
	path, err := onlyNodePath(q)
	if err != nil {
		return answer{}, err
	}
	var reply headroomv1.DistancesWithin
	if err := c.get(ctx, path+"/distances", url.Values{"devices": q.Resources}, &reply); err != nil {
		return answer{}, err
	}
	ends, pairs, err := symmetric(distinct(mapped(reply.GetDevices(), (*headroomv1.LocatedDevice).GetId)), reply.GetPairs())
	if err != nil {
		return answer{}, err
	}
	return answer{sample: reply.GetSample(), warnings: reply.GetWarnings(), frames: table(append(ends,
		column("path", pairs, func(p *headroomv1.DeviceDistance) string {
			if p == nil {
				return samePath
			}
			return word(p.GetPath(), "DEVICE_PATH_")
		}),
		column("numaDistance", pairs, func(p *headroomv1.DeviceDistance) *int32 { return nullIfZero(p.GetNumaDistance()) }),
	)...)}, nil
}
