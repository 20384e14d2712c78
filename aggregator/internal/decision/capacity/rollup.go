package capacity

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const (
	peakSpan = 5 * time.Minute
	// forgottenAfter is how long a node may be silent before it no longer counts as part of the fleet.
	forgottenAfter = 24 * time.Hour
	// maxUnits is the most units that a topology level may have and still be rolled up.
	maxUnits = 1000
	// meteredShare is the share of a group that must have measured its usage for the group's usage to be shown.
	meteredShare = 0.9
)

// Rollup sums a fleet's figures over at most an hour.
type Rollup struct {
	Start, End time.Time
	// Labels lists the keys of the labels that nodes are grouped by.
	Labels []string
	// Usage is what each node used, by the node's name.
	Usage map[string][]Usage
	// DeviceUsage is what each node's devices did, by the node's name.
	DeviceUsage map[string][]DevicePeriod
	// TeamLabels lists the keys of the labels that can name a team. Unless it is nil, the rollup also counts Hours.
	TeamLabels []string

	counter *hourCounter
	periods map[string][]*nodePeriod
	// current is the period that Add is adding to. Its sums for namespaces move to namespaces when it is closed,
	// since keeping them for every node would take far more memory than the node's own sums.
	current    *nodePeriod
	namespaces map[figureKey]*timeSum
	assessed   map[string]*nodeFigures
	groupsOf   func(network.Member) []group
	// measured is used again for each segment.
	measured nodeFigures
}

// Add adds one segment of history. All segments of one node must come together, in order of time.
func (r *Rollup) Add(segment history.Segment) {
	member := network.Member{}
	figures := &r.measured
	figures.reset()
	if node := segment.Node; node == nil {
		figures.addDevices(segment.Fleet.MultiNodeDevices)
	} else {
		member = network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches}
		figures.measure(node)
		if periods := r.DeviceUsage[node.Name]; periods != nil {
			figures.addDeviceUse(segment, periods)
		}
	}
	silent := !segment.Silent.IsZero()
	forgotten := silent && segment.Start.Sub(segment.Silent) > forgottenAfter
	if len(figures.entries) == 0 || forgotten {
		return
	}
	periods := r.periods[member.Name]
	if len(periods) == 0 || !maps.Equal(periods[len(periods)-1].member.Labels, member.Labels) {
		r.closePeriod()
		r.current = &nodePeriod{member: member, sums: map[figureKey]*timeSum{}}
		r.periods[member.Name] = append(periods, r.current)
	}
	during := span{start: segment.Start.Sub(r.Start).Seconds(), end: segment.End.Sub(r.Start).Seconds()}
	if r.TeamLabels != nil {
		r.countHours(segment, during)
	}
	switch {
	case silent:
		r.current.addSilent(figures, during)
	case r.Usage[member.Name] == nil:
		r.current.addReported(figures, during, r.namespaces)
	default:
		// The usage of a namespace is compared with what the namespace has on this node.
		r.current.addReported(figures, during, r.current.sums)
	}
}

func (r *Rollup) countHours(segment history.Segment, during span) {
	if r.counter == nil {
		r.counter = newHourCounter(r.TeamLabels)
	}
	sizes := r.counter.sizes(segment)
	for hardware, size := range r.current.hardware {
		sizes[hardware] = max(sizes[hardware], size)
	}
	r.current.hardware = sizes
	if !segment.Silent.IsZero() {
		return
	}

	name := r.current.member.Name
	r.counter.addDevices(segment, during, r.DeviceUsage[name])
	if segment.Node != nil {
		r.counter.addPods(segment, during, r.Usage[name])
	}
}

// closePeriod finishes the current period. Before the first period, it initializes the rollup instead.
func (r *Rollup) closePeriod() {
	if r.current == nil {
		r.periods = map[string][]*nodePeriod{}
		r.namespaces = map[figureKey]*timeSum{}
		return
	}
	usage := r.Usage[r.current.member.Name]
	if usage == nil {
		return
	}
	r.current.addUsage(usage)
	nodeSums := map[figureKey]*timeSum{}
	for key, sum := range r.current.sums {
		if key.namespace == "" {
			nodeSums[key] = sum
		} else {
			timeSumOf(r.namespaces, key).add(sum)
		}
	}
	r.current.sums = nodeSums
}

type group struct{ scope, name string }

// groupFinder returns a function that gives the groups that a node belongs to.
func (r *Rollup) groupFinder(fleet cache.Snapshot) func(network.Member) []group {
	labels := slices.DeleteFunc(slices.Clone(r.Labels), func(key string) bool {
		return !slices.ContainsFunc(fleet.Topologies.Members(), func(m network.Member) bool { return m.Labels[key] != "" })
	})
	topology := fleet.Topologies.List()[0]
	units := fleet.Topologies.Tree(topology).Units
	return func(m network.Member) []group {
		groups := []group{{ScopeFleet, ""}}
		if m.Name == "" {
			return groups
		}
		for _, key := range labels {
			groups = append(groups, group{ScopeLabel + key, m.Labels[key]})
		}
		path, _ := topology.Path(m)
		for depth, unit := range path {
			if unit == "" || len(units[depth+1]) > maxUnits {
				break
			}
			groups = append(groups, group{ScopeLevel + topology.Levels[depth].Name, strings.Join(path[:depth+1], "/")})
		}
		return groups
	}
}

// Assess computes the figures for what is free, from the fleet as it was at the rollup's end. It keeps none of the fleet's nodes.
func (r *Rollup) Assess(ctx context.Context, end placement.Fleet) (err error) {
	r.groupsOf = r.groupFinder(end.Snapshot)
	r.assessed, err = assess(ctx, end)
	return err
}

// Rows returns the rollup's result. Call it last, after Add and Assess in either order.
func (r *Rollup) Rows() []Row {
	r.closePeriod()
	byGroup := groupSums{}
	reported := map[group][]span{}
	sampled := map[group]bool{}
	for key, part := range r.namespaces {
		byGroup.add(group{}, key, part)
	}
	for _, name := range slices.Sorted(maps.Keys(r.periods)) {
		for i, s := range r.periods[name] {
			groups := r.groupsOf(s.member)
			// The figures from Assess belong to the node's last period.
			isAssessed := i == len(r.periods[name])-1 && r.assessed[name] != nil
			if isAssessed {
				for _, entry := range r.assessed[name].entries {
					s.of(entry.key).sampled = entry.Figures
				}
			}
			for _, g := range groups {
				reported[g] = mergeSpans(append(reported[g], s.reported...))
				sampled[g] = sampled[g] || isAssessed
			}
			for key, part := range s.sums {
				if key.namespace != "" {
					byGroup.add(group{}, key, part)
					continue
				}
				for _, g := range groups {
					byGroup.add(g, key, part)
				}
			}
		}
	}
	sums := byGroup.byResource()
	rows := slices.Grow([]Row(nil), len(sums))
	for _, key := range slices.SortedFunc(maps.Keys(sums), Key.compare) {
		g := group{key.Scope, key.Name}
		if key.Scope == ScopeNamespace {
			g = group{ScopeFleet, ""}
		}
		if len(reported[g]) > 0 {
			rows = append(rows, r.row(key, sums[key], seconds(reported[g]), sampled[g]))
		}
	}
	return rows
}

// row turns a sum into means. seconds is how long the row's group reported.
func (r *Rollup) row(key Key, sum *timeSum, seconds float64, assessed bool) Row {
	row := Row{Key: key, Start: r.Start, Seconds: seconds, Figures: sum.Figures}
	length := r.End.Sub(r.Start).Seconds()
	f := &row.Figures
	f.Scale(1 / seconds)
	row.Peak = f[Allocated]
	f[Silent] = sum.Figures[Silent] / length
	for i, n := range sum.allocated {
		within := min(peakSpan.Seconds(), length-float64(i)*peakSpan.Seconds())
		if within > 0 {
			row.Peak = max(row.Peak, n/within)
		}
	}
	if f[Metered] > 0 && f[Metered] >= meteredShare*max(f[Capacity], f[Allocated]) {
		f[Metered] = 1
	} else {
		f[Metered] = 0
		f[Used] = 0
		f[IdleExclusive] = 0
	}
	f.add(&sum.sampled, 1)
	if assessed {
		f[Assessed] = 1
	}
	return row
}
