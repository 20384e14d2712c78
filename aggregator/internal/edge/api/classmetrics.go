package api

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxDetailSeries bounds each metric that has a series per node, unit, namespace or pair of classes.
	maxDetailSeries = 50_000
	// classTime is under Prometheus's default timeout. The next scrape counts the nodes that one scrape has no time for.
	classTime = 5 * time.Second
)

func classDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headroom_class_"+name, help, append([]string{"kind", "class"}, labels...), nil)
}

var (
	devicesDesc = classDesc("devices", "Devices of a class by state. The states sum to its total.", "state")
	usableDesc  = classDesc("usable_devices", "The free devices that new pods could get now, counted for pods of one device, one core and 1Gi of memory.")
	spareDesc   = classDesc("spare_devices", "What is left of shared devices, in whole devices.")
	slotsDesc   = classDesc("slots", "The total and the free slots of the devices that are offered several times. Other classes have no series.", "state")
	largestDesc = classDesc("largest_request_devices", "The most that one container could have on one node or numa_node.", "scope")

	byNodeDesc      = classDesc("node_devices", "A node's total, free and usable devices of a class.", "node", "state")
	byNamespaceDesc = classDesc("namespace_devices", "What a namespace has of a class, exclusive or shared.", "namespace", "state")
	overlapDesc     = classDesc("overlap_devices", "Devices that a class has in common with another.", "other_kind", "other_class")

	omittedDesc = prometheus.NewDesc("headroom_class_series_omitted",
		"Series of a metric by node, unit, namespace or overlap that were all left out, for being too many.", []string{"by"}, nil)
	countedDesc = prometheus.NewDesc("headroom_classes_counted", "1 if the classes could be counted for this scrape.", nil, nil)
)

// classCollector gives the classes' availability at each scrape.
type classCollector struct{ services *ServerServices }

func (classCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		devicesDesc, usableDesc, spareDesc, slotsDesc, largestDesc,
		byNodeDesc, byUnitDesc, byNamespaceDesc, overlapDesc,
		omittedDesc, countedDesc,
	} {
		descs <- desc
	}
}

func (c classCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), classTime)
	defer cancel()
	gauge := gaugesTo(func(metric prometheus.Metric) { out <- metric })
	counted, err := c.services.Classes.List(ctx, availability.Companion{})
	if err != nil {
		gauge(countedDesc, 0)
		return
	}
	gauge(countedDesc, 1)
	series := map[string]int{"node": 0, "unit": 0, "namespace": 0, "overlap": 0}
	trees := treesOf(c.services.Cluster.Fleet.Snapshot().Topologies)
	// The counts by node are worked out for one class at a time, since those of all classes can take gigabytes.
	for _, one := range counted {
		nodes := one.ByNode()
		series["unit"] += seriesPerUnit * len(sumByUnit(nodes, trees))
		series["node"] += 3 * len(nodes)
		series["namespace"] += 2 * len(one.Namespaces)
		series["overlap"] += len(one.Overlaps)
	}
	for by, count := range series {
		if count <= maxDetailSeries {
			series[by] = 0
		}
		gauge(omittedDesc, float64(series[by]), by)
	}
	for _, one := range counted {
		own := gauge.with(one.Kind, one.Name)
		if series["unit"] == 0 {
			collectUnits(sumByUnit(one.ByNode(), trees), own)
		}
		shown := *one
		if series["node"] == 0 {
			shown.Nodes = one.ByNode()
		}
		if series["namespace"] > 0 {
			shown.Namespaces = nil
		}
		if series["overlap"] > 0 {
			shown.Overlaps = nil
		}
		// The metrics are read from the API's messages, so that both give the same figures in whole devices.
		collectClass(message.ClassAvailability(&shown), own)
	}
}

func collectClass(c *headroomv1.Class, gauge gaugeFunc) {
	a := c.GetAvailability()
	for state, count := range map[string]float64{
		"exclusive": a.GetExclusive(), "shared": a.GetShared(), "held": a.GetHeld(), "unhealthy": a.GetUnhealthy(),
		"unknown": a.GetUnknown(), "blocked": a.GetBlocked(), "free": a.GetFree(),
	} {
		gauge(devicesDesc, count, state)
	}
	gauge(usableDesc, a.GetUsable())
	gauge(spareDesc, a.GetSpare())
	if a.GetSlots() > 0 {
		gauge(slotsDesc, a.GetSlots(), "total")
		gauge(slotsDesc, a.GetFreeSlots(), "free")
	}
	gauge(largestDesc, a.GetLargestOnNode(), "node")
	gauge(largestDesc, a.GetLargestOnNumaNode(), "numa_node")
	for _, n := range c.GetNodes() {
		own := n.GetAvailability()
		gauge(byNodeDesc, own.GetTotal(), n.GetNode(), "total")
		gauge(byNodeDesc, own.GetFree(), n.GetNode(), "free")
		gauge(byNodeDesc, own.GetUsable(), n.GetNode(), "usable")
	}
	for _, use := range c.GetNamespaces() {
		gauge(byNamespaceDesc, use.GetExclusive(), use.GetNamespace(), "exclusive")
		gauge(byNamespaceDesc, use.GetShared(), use.GetNamespace(), "shared")
	}
	for _, overlap := range c.GetOverlaps() {
		gauge(overlapDesc, overlap.GetTotal(), overlap.GetClass().GetKind(), overlap.GetClass().GetName())
	}
}
