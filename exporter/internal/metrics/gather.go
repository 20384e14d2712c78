// Package metrics turns a node's state into Prometheus metrics, and describes them.
package metrics

import (
	"maps"

	dto "github.com/prometheus/client_model/go"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/push"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Input is all that one scrape shows.
type Input struct {
	Reading collector.Reading
	Usage   collector.Usage
	Devices []collector.DeviceUsage
	// Push is nil without an aggregator.
	Push    *push.Stats
	Version string
	Owners  Owners
}

// Gatherer builds the metrics of one scrape after another. It builds those that depend only on the snapshot once for
// each snapshot, which it recognises by its pointer. The zero value is ready. It is not safe for concurrent use.
type Gatherer struct {
	// snapshot and owners are what the other fields were built for.
	snapshot *headroomv1.NodeSnapshot
	owners   Owners

	// priorities has the owners that compete for the budget. It is nil unless owners is ExclusiveOwners.
	priorities map[owner]priority
	ofSnapshot metricsByFamily
	// perScrape collects the families whose values change between scrapes. None of them is in ofSnapshot.
	perScrape *seriesSet
}

// Gather returns the metrics for in. It cannot fail, whatever the names in it. Results share their series, so the
// caller must not modify them.
func (g *Gatherer) Gather(in Input) []*dto.MetricFamily {
	if g.snapshot != in.Reading.Snapshot || g.owners != in.Owners {
		g.rebuild(in.Reading.Snapshot, in.Owners)
	}
	g.perScrape.reset()
	sharedUsage.add(g.perScrape, in.Usage.SharedPool)
	addOwnerUsage(g.perScrape, in.Usage.Owners)
	addDeviceUsage(g.perScrape, in.Devices)
	addStatus(g.perScrape, in)
	all := g.perScrape.export()
	maps.Copy(all, g.ofSnapshot)

	if in.Owners == ExclusiveOwners {
		omitted := trimToBudget(all, g.priorities)
		all[omittedOwners] = []*dto.Metric{{Gauge: &dto.Gauge{Value: new(float64(omitted))}}}
	}
	return inSectionOrder(all)
}

func (g *Gatherer) rebuild(snapshot *headroomv1.NodeSnapshot, owners Owners) {
	// Dropping the old series first lets the garbage collector free them while the new ones are built.
	*g = Gatherer{snapshot: snapshot, owners: owners}
	node := newNode(snapshot)
	if owners == ExclusiveOwners {
		g.priorities = exclusiveOwners(node)
	}
	s := newSeriesSet(g.shows)
	addMachine(s, node)
	addPools(s, node)
	addOwners(s, node)
	addDevices(s, node)
	addKubelet(s, node)
	g.ofSnapshot = s.export()
	g.perScrape = newSeriesSet(g.shows)
}

// shows reports whether an owner gets series, if the budget allows.
func (g *Gatherer) shows(name owner) bool {
	return g.owners == AllOwners || g.priorities[name] != 0
}

func inSectionOrder(all metricsByFamily) []*dto.MetricFamily {
	var families []*dto.MetricFamily
	for _, section := range sections {
		for _, f := range section.families {
			if len(all[f]) == 0 {
				continue
			}
			families = append(families, &dto.MetricFamily{
				Name:   &f.name,
				Help:   &f.help,
				Type:   &f.kind,
				Metric: all[f],
			})
		}
	}
	return families
}
