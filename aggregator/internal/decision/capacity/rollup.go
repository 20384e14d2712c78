package capacity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const (
	peakSpan = 5 * time.Minute
	// A node that has been silent for so long is no longer taken to be part of the fleet.
	forgottenAfter = 24 * time.Hour
	// maxUnits is the most that a level can have and still be rolled up.
	maxUnits = 1000
	// Usage is told only where this share of the group measured it.
	meteredShare = 0.9
)

// span is seconds from the start of a Rollup.
type span struct{ start, end float64 }

// integral is figures times seconds.
type integral struct {
	Figures
	// slots is Allocated in each peakSpan.
	slots [time.Hour / peakSpan]float64
	// sampled is of the end, and not multiplied by any time.
	sampled Figures
}

func (t *integral) add(other *integral) {
	t.Figures.add(&other.Figures, 1)
	t.sampled.add(&other.sampled, 1)
	for i, n := range other.slots {
		t.slots[i] += n
	}
}

// stay is a node for as long as it had the same labels.
type stay struct {
	member network.Member
	heard  []span
	sums   map[share]*integral
}

func (s *stay) of(key share) *integral { return integralOf(s.sums, key) }

func integralOf[K comparable](sums map[K]*integral, key K) *integral {
	if sums[key] == nil {
		sums[key] = &integral{}
	}
	return sums[key]
}

// Rollup sums a fleet up over at most an hour.
type Rollup struct {
	Start, End time.Time
	// Labels are those to group nodes by.
	Labels []string
	// Usage is what each node used.
	Usage map[string][]Usage
	stays map[string][]*stay
	// open is the latest stay. The namespaces' sums leave each when it is closed, since they far outnumber its own.
	open       *stay
	namespaces map[share]*integral
	assessed   map[string]sheet
	groupsOf   func(network.Member) []group
}

// Add takes one node's segments after another's, each in order.
func (r *Rollup) Add(segment history.Segment) {
	member := network.Member{}
	figures := sheet{}
	if node := segment.Node; node == nil {
		figures.addStock(segment.Fleet.MultiNodeDevices)
	} else {
		member = network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches}
		figures = measure(node, segment.Snapshot)
	}
	if len(figures) == 0 || !segment.Silent.IsZero() && segment.Start.Sub(segment.Silent) > forgottenAfter {
		return
	}
	own := r.stays[member.Name]
	if len(own) == 0 || !maps.Equal(own[len(own)-1].member.Labels, member.Labels) {
		r.closeStay()
		r.open = &stay{member: member, sums: map[share]*integral{}}
		r.stays[member.Name] = append(own, r.open)
	}
	s := r.open
	during := span{segment.Start.Sub(r.Start).Seconds(), segment.End.Sub(r.Start).Seconds()}
	if segment.Silent.IsZero() {
		s.heard = union(append(s.heard, during))
	}
	for key, f := range figures {
		if !segment.Silent.IsZero() {
			if key.namespace == "" {
				s.of(key).Figures[Silent] += f[Capacity] * (during.end - during.start)
			}
			continue
		}
		sum := s.of(key)
		sum.Figures.add(f, during.end-during.start)
		for i := int(during.start / peakSpan.Seconds()); i < len(sum.slots); i++ {
			sum.slots[i] += f[Allocated] * max(0, min(during.end, float64(i+1)*peakSpan.Seconds())-max(during.start, float64(i)*peakSpan.Seconds()))
		}
	}
}

func (r *Rollup) closeStay() {
	if r.open == nil {
		r.stays = map[string][]*stay{}
		r.namespaces = map[share]*integral{}
		return
	}
	r.open.addUsage(r.Usage[r.open.member.Name])
	own := map[share]*integral{}
	for key, sum := range r.open.sums {
		if key.namespace == "" {
			own[key] = sum
		} else {
			integralOf(r.namespaces, key).add(sum)
		}
	}
	r.open.sums = own
}

func union(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.start <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func seconds(spans []span) (total float64) {
	for _, s := range spans {
		total += s.end - s.start
	}
	return total
}

// addUsage takes what a node measured to hold for all of the time that it reported.
func (s *stay) addUsage(usage []Usage) {
	if usage == nil {
		return
	}
	heard := seconds(s.heard)
	for _, u := range usage {
		for _, namespace := range slices.Compact([]string{"", u.Namespace}) {
			s.of(share{amount.CPU, namespace}).Figures.add(&Figures{Used: u.CPUs, IdleExclusive: u.IdleExclusive}, heard)
			s.of(share{amount.Memory, namespace}).Figures.add(&Figures{Used: u.MemoryBytes}, heard)
		}
	}
	for key, sum := range s.sums {
		if key.resource == amount.CPU || key.resource == amount.Memory {
			sum.Figures[Metered] = max(sum.Figures[Capacity], sum.Figures[Allocated], sum.Figures[Used])
		}
	}
}

type group struct{ scope, name string }

// grouping returns a function that gives a node's groups.
func (r *Rollup) grouping(v cache.Snapshot) func(network.Member) []group {
	labels := slices.DeleteFunc(slices.Clone(r.Labels), func(key string) bool {
		return !slices.ContainsFunc(v.Topologies.Members(), func(m network.Member) bool { return m.Labels[key] != "" })
	})
	topology := v.Topologies.List()[0]
	units := v.Topologies.Tree(topology).Units
	return func(m network.Member) []group {
		groups := []group{{ScopeFleet, ""}}
		if m.Name == "" {
			return groups
		}
		for _, key := range labels {
			groups = append(groups, group{ScopeLabel + key, m.Labels[key]})
		}
		path, _ := topology.Path(m)
		for depth := 0; depth < len(path) && path[depth] != "" && len(units[depth+1]) <= maxUnits; depth++ {
			groups = append(groups, group{ScopeLevel + topology.Levels[depth].Name, strings.Join(path[:depth+1], "/")})
		}
		return groups
	}
}

// Assess takes the fleet as it stood at the end, and keeps none of its nodes.
func (r *Rollup) Assess(ctx context.Context, end placement.Fleet) (err error) {
	r.groupsOf = r.grouping(end.Snapshot)
	r.assessed, err = assess(ctx, end)
	return err
}

// Rows comes last, after Add and Assess in either order.
func (r *Rollup) Rows() []Row {
	r.closeStay()
	assessed := r.assessed
	groupsOf := r.groupsOf
	sums := map[Key]*integral{}
	heard := map[group][]span{}
	sampled := map[group]bool{}
	add := func(g group, resource string, part *integral) {
		integralOf(sums, Key{g.scope, resource, g.name}).add(part)
	}
	for key, part := range r.namespaces {
		add(group{ScopeNamespace, key.namespace}, key.resource, part)
	}
	for _, name := range slices.Sorted(maps.Keys(r.stays)) {
		for i, s := range r.stays[name] {
			last := i == len(r.stays[name])-1
			groups := groupsOf(s.member)
			for key, f := range assessed[name] {
				if last {
					s.of(key).sampled = *f
				}
			}
			for _, g := range groups {
				heard[g] = union(append(heard[g], s.heard...))
				sampled[g] = sampled[g] || last && assessed[name] != nil
			}
			for key, part := range s.sums {
				if key.namespace != "" {
					add(group{ScopeNamespace, key.namespace}, key.resource, part)
					continue
				}
				for _, g := range groups {
					add(g, key.resource, part)
				}
			}
		}
	}
	var rows []Row
	for _, key := range slices.SortedFunc(maps.Keys(sums), Key.compare) {
		g := group{key.Scope, key.Name}
		if key.Scope == ScopeNamespace {
			g = group{ScopeFleet, ""}
		}
		if len(heard[g]) > 0 {
			rows = append(rows, r.row(key, sums[key], seconds(heard[g]), sampled[g]))
		}
	}
	return rows
}

func (r *Rollup) row(key Key, sum *integral, seconds float64, assessed bool) Row {
	row := Row{Key: key, Start: r.Start, Seconds: seconds, Figures: sum.Figures}
	length := r.End.Sub(r.Start).Seconds()
	f := &row.Figures
	f.Scale(1 / seconds)
	row.Peak = f[Allocated]
	f[Silent] = sum.Figures[Silent] / length
	for i, n := range sum.slots {
		if within := min(peakSpan.Seconds(), length-float64(i)*peakSpan.Seconds()); within > 0 {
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

// Moment returns the rows of a fleet as it stands.
func Moment(ctx context.Context, f placement.Fleet, labels []string) ([]Row, error) {
	return moment(ctx, f, labels, nil)
}

// Steady returns the rows of each hour in a time through which a fleet and its usage stand still.
func Steady(ctx context.Context, f placement.Fleet, labels []string, usage map[string][]Usage, start, end time.Time) (hourly []Row, _ error) {
	rows, err := moment(ctx, f, labels, usage)
	for hour := start; hour.Before(end); hour = hour.Add(time.Hour) {
		for _, row := range rows {
			row.Start = hour
			row.Seconds = time.Hour.Seconds()
			hourly = append(hourly, row)
		}
	}
	return hourly, err
}

func moment(ctx context.Context, f placement.Fleet, labels []string, usage map[string][]Usage) ([]Row, error) {
	r := &Rollup{End: time.Time{}.Add(time.Second), Labels: labels, Usage: usage}
	r.Add(history.Segment{End: r.End, Fleet: f.Snapshot})
	for node := range f.From("") {
		segment := history.Segment{End: r.End, Fleet: f.Snapshot, Node: node}
		if node.StaleAt(f.StaleBefore) {
			segment.Silent = r.End
		} else if node.Report != nil && node.Report.Wasteful {
			segment.Snapshot, _ = node.Report.Snapshot() // NewReport encoded it.
		}
		r.Add(segment)
	}
	if err := r.Assess(ctx, f); err != nil {
		return nil, err
	}
	return r.Rows(), nil
}
