package api

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// maxStaleSeries keeps an outage of the whole fleet from making a series of every node.
const maxStaleSeries = 500

var (
	nodesDesc = prometheus.NewDesc("headroom_fleet_nodes",
		"Nodes by the state of their report: current, stale, capture (from a file, or a sample) or none (known only from the Kubernetes API).",
		[]string{"report"}, nil)
	staleDesc = prometheus.NewDesc("headroom_stale_node_last_seen_timestamp_seconds",
		"When a stale node's exporter last reported, for the 500 nodes that became stale most recently. Other nodes have no series.", []string{"node"}, nil)
	clashDesc = prometheus.NewDesc("headroom_node_name_clash",
		"1 while more than one exporter reports under a node's name. Other nodes have no series.", []string{"node"}, nil)
)

// fleetCollector counts the fleet at each scrape.
type fleetCollector struct{ services *ServerServices }

func (fleetCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- nodesDesc
	descs <- staleDesc
	descs <- clashDesc
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	now := c.services.Cluster.Now()
	counts := map[string]float64{"current": 0, "stale": 0, "capture": 0, "none": 0}
	gauge := gaugesTo(func(metric prometheus.Metric) { out <- metric })
	var stale []*model.Node
	for node := range now.From("") {
		// Once every exporter is silent, the node is reported as stale and no longer as a name clash.
		if node.NameClash && !node.StaleAt(now.StaleBefore) {
			gauge(clashDesc, 1, node.Name)
		}
		switch {
		case node.Report == nil:
			counts["none"]++
		case node.LastSeen.IsZero():
			counts["capture"]++
		case node.StaleAt(now.StaleBefore):
			counts["stale"]++
			stale = append(stale, node)
		default:
			counts["current"]++
		}
	}
	for report, count := range counts {
		gauge(nodesDesc, count, report)
	}
	slices.SortStableFunc(stale, func(a, b *model.Node) int { return b.LastSeen.Compare(a.LastSeen) })
	for _, node := range stale[:min(len(stale), maxStaleSeries)] {
		gauge(staleDesc, float64(node.LastSeen.Unix()), node.Name)
	}
}
