package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podGang is a Gang that has been checked against the fleet.
type podGang struct {
	// spec is the gang as the request has it.
	spec            *headroomv1.Gang
	name            string
	workers, leader *podInfo
	// uniform is set when no rank needs a place of its own kind.
	uniform     bool
	size        int
	names       []string
	tree        *network.Tree
	constraints []gangConstraint
	// preferred is a depth, or 0.
	preferred int
	ranks     gang.Ranks
	// ignoredLevels were left out of the tree, because some nodes lack their labels.
	ignoredLevels []network.Level
}

// gangConstraint is one constraint, which a refusal can name and try without.
type gangConstraint struct {
	text  string
	apply func(*gangRules)
}

// gangRules is demands put together.
type gangRules struct {
	rules []gang.Rule
	limit network.Link
	// excludedLeaves is leaves that are not to be used.
	excludedLeaves []int32
}

func newPodGang(g *headroomv1.Gang, view cache.Snapshot, newPod func(*headroomv1.PodSpec) (*podInfo, error)) (t *podGang, err error) {
	t = &podGang{spec: g, names: g.GetMemberNames(), uniform: true}
	workers := proto.CloneOf(g.GetWorkers())
	workers.Name = cmp.Or(workers.GetName(), g.GetName())
	t.workers, err = newPod(workers)
	if err != nil {
		return nil, fmt.Errorf("workers: %w", err)
	}
	t.name = cmp.Or(g.GetName(), t.workers.Name)
	t.size = t.workers.Count
	if g.GetLeader() != nil {
		leader := proto.CloneOf(g.GetLeader())
		leader.Name = cmp.Or(leader.GetName(), t.name+"-leader")
		t.leader, err = newPod(leader)
		if err != nil {
			return nil, fmt.Errorf("leader: %w", err)
		}
		leader.Name = workers.GetName()
		leader.Count = workers.GetCount()
		t.size = t.size + 1
		t.uniform = len(g.GetSlices()) == 0 && proto.Equal(leader, workers)
	}
	topology, err := topologyFor(g, view.Topologies.List())
	if err != nil {
		return nil, err
	}
	return t.inTree(view.Topologies.Tree(topology), view)
}

// inTree returns a copy of the gang whose constraints and running members are resolved against the given topology
// tree.
func (t podGang) inTree(tree *network.Tree, view cache.Snapshot) (*podGang, error) {
	t.tree = tree
	t.preferred = tree.Depth(t.spec.GetPreferredLevel())
	t.constraints = nil
	t.ranks = gang.Ranks{}
	if err := t.readConstraints(t.spec); err != nil {
		return nil, err
	}
	return &t, t.readRunningMembers(t.spec, view)
}

// topologyFor returns the one named, or else the first that has every level and figure that is asked for.
func topologyFor(g *headroomv1.Gang, all []*network.Topology) (*network.Topology, error) {
	if name := g.GetTopology(); name != "" {
		i := slices.IndexFunc(all, func(t *network.Topology) bool { return t.Name == name })
		if i < 0 {
			names := make([]string, len(all))
			for i, t := range all {
				names[i] = t.Name
			}
			return nil, fmt.Errorf("topology: there is none named %.253q; the fleet has %s", name, strings.Join(names, ", "))
		}
		all = all[i : i+1]
	}
	open := slices.Clone(all)
	for field, level := range levelsNamed(g) {
		lacks := func(t *network.Topology) bool { return t.Depth(level) == 0 }
		open = slices.DeleteFunc(open, lacks)
		if len(open) > 0 {
			continue
		}
		if len(slices.DeleteFunc(slices.Clone(all), lacks)) > 0 {
			return nil, fmt.Errorf("%s: no topology has %.80q beside the gang's other levels; the levels are %s", field, level, describeLevels(all))
		}
		return nil, fmt.Errorf("%s: there is no level %.80q; the levels are %s", field, level, describeLevels(all))
	}
	// A tree of names may hold only some of the fleet.
	if whole := slices.DeleteFunc(slices.Clone(open), func(t *network.Topology) bool {
		return t.Paths != nil && slices.ContainsFunc(g.GetRunning(), func(m *headroomv1.RunningMember) bool {
			_, holds := t.Paths[m.GetNode()]
			return !holds
		})
	}); len(whole) > 0 {
		open = whole
	}
	latency := g.GetMaxLatency() != ""
	bandwidth := g.GetMinBandwidth() != ""
	return open[max(0, slices.IndexFunc(open, func(t *network.Topology) bool {
		return !latency && !bandwidth || slices.ContainsFunc(t.Levels, func(l network.Level) bool {
			return (!latency || l.Latency > 0) && (!bandwidth || l.Bandwidth > 0)
		})
	}))], nil
}

func levelsNamed(g *headroomv1.Gang) func(yield func(field, level string) bool) {
	return func(yield func(field, level string) bool) {
		more := (g.GetRequiredLevel() == "" || yield("requiredLevel", g.GetRequiredLevel())) &&
			(g.GetPreferredLevel() == "" || yield("preferredLevel", g.GetPreferredLevel()))
		for i, c := range g.GetConstraints() {
			more = more && yield(fmt.Sprintf("constraints[%d].level", i), c.GetLevel())
		}
		for i, s := range g.GetSlices() {
			more = more && yield(fmt.Sprintf("slices[%d].level", i), s.GetLevel())
		}
	}
}

func describeLevels(topologies []*network.Topology) string {
	parts := make([]string, len(topologies))
	for i, t := range topologies {
		parts[i] = fmt.Sprintf("%s in topology %s", strings.Join(t.LevelNames(), ", "), t.Name)
	}
	return strings.Join(parts, "; ")
}

func (t *podGang) levelName(depth int) string { return t.tree.Levels[depth-1].Name }

func (t *podGang) addConstraint(apply func(*gangRules), format string, args ...any) {
	t.constraints = append(t.constraints, gangConstraint{fmt.Sprintf(format, args...), apply})
}

func (t *podGang) readConstraints(g *headroomv1.Gang) error {
	if depth := t.tree.Depth(g.GetRequiredLevel()); depth > 0 {
		t.addConstraint(func(all *gangRules) {
			for level := range depth {
				all.rules[level].One = true
			}
		}, "all in one %s", t.levelName(depth))
	}
	if t.tree.Disconnected {
		t.addConstraint(func(all *gangRules) { all.rules[0].One = true }, "all in one %s, since no link joins two", t.levelName(1))
	}
	constrained := map[int]bool{}
	for i, c := range g.GetConstraints() {
		depth := t.tree.Depth(c.GetLevel())
		if constrained[depth] {
			return fmt.Errorf("constraints[%d].level: an earlier entry is for level %q too", i, t.levelName(depth))
		}
		constrained[depth] = true
		t.readLevelConstraint(c, depth)
	}
	limit, _ := network.ParseLink(0, g.GetMaxLatency(), g.GetMinBandwidth()) // manifest.Check has read them.
	if limit.Latency > 0 {
		t.addConstraint(func(all *gangRules) { all.limit.Latency = limit.Latency }, "a latency of at most %s", g.GetMaxLatency())
	}
	if limit.Bandwidth > 0 {
		t.addConstraint(func(all *gangRules) { all.limit.Bandwidth = limit.Bandwidth }, "a bandwidth of at least %s", g.GetMinBandwidth())
	}
	return t.readSlices(g.GetSlices())
}

func (t *podGang) readLevelConstraint(c *headroomv1.LevelConstraint, depth int) {
	level := t.levelName(depth)
	rule := func(apply func(*gang.Rule), format string, args ...any) {
		t.addConstraint(func(all *gangRules) { apply(&all.rules[depth-1]) }, format, args...)
	}
	within := "in all"
	if depth > 1 {
		within = "in each " + t.levelName(depth-1) + " used"
	}
	spread := c.GetType() == headroomv1.Distribution_DISTRIBUTION_SPREAD
	if spread {
		rule(func(r *gang.Rule) { r.Spread = true }, "") // It binds nothing, so it needs no name.
	}
	if n := int(c.GetPartitions()); n > 0 {
		rule(func(r *gang.Rule) { r.Partitions = n }, "exactly %d of level %s %s", n, level, within)
	}
	if n := int(c.GetMin()); n > 0 {
		rule(func(r *gang.Rule) { r.Min = n }, "at least %d pods in each %s used", n, level)
	}
	if n := int(c.GetMax()); n > 0 {
		rule(func(r *gang.Rule) { r.Max = n }, "at most %d pods in each %s", n, level)
	}
	if n := int(c.GetFactor()); n > 0 {
		rule(func(r *gang.Rule) { r.Factor = n }, "a multiple of %d pods in each %s", n, level)
	}
	switch {
	case c.GetHard() && spread:
		rule(func(r *gang.Rule) { r.Max = 1 }, "one pod in each %s", level)
	case c.GetHard():
		rule(func(r *gang.Rule) { r.One = true }, "one %s %s", level, within)
	}
}

func (t *podGang) readSlices(list []*headroomv1.GangSlice) error {
	for i, s := range list {
		own := gang.Slice{Depth: t.tree.Depth(s.GetLevel()), Size: int(s.GetSize())}
		for _, other := range t.ranks.Slices {
			upper := own
			lower := other
			if own.Depth > other.Depth {
				upper = other
				lower = own
			}
			if own.Depth == other.Depth || upper.Size%lower.Size != 0 {
				return fmt.Errorf("slices[%d]: slices of %d in a %s do not nest in slices of %d in a %s",
					i, lower.Size, t.levelName(lower.Depth), upper.Size, t.levelName(upper.Depth))
			}
		}
		t.ranks.Slices = append(t.ranks.Slices, own)
		t.addConstraint(func(all *gangRules) { all.rules[own.Depth-1].Slice = own.Size }, "slices of %d within one %s each", own.Size, t.levelName(own.Depth))
	}
	slices.SortFunc(t.ranks.Slices, func(a, b gang.Slice) int { return b.Depth - a.Depth })
	return nil
}

func (t *podGang) readRunningMembers(g *headroomv1.Gang, view cache.Snapshot) error {
	t.ranks.Tree = t.tree
	t.ranks.Led = t.leader != nil
	t.ranks.Leaves = slices.Repeat([]int32{gang.Unplaced}, t.size)
	for i, m := range g.GetRunning() {
		leaf, found := t.tree.Leaf(m.GetNode())
		switch {
		case view.Get(m.GetNode()) == nil:
			return fmt.Errorf("running[%d].node: the fleet has no node %.253q", i, m.GetNode())
		case !found:
			return fmt.Errorf("running[%d].node: topology %s has no node %q", i, t.tree.Name, m.GetNode())
		}
		t.ranks.Leaves[m.GetRank()] = leaf
	}
	return nil
}

// rulesWithout puts together all demands but one, given by index, or -1.
func (t *podGang) rulesWithout(without int) gangRules {
	all := gangRules{rules: make([]gang.Rule, len(t.tree.Levels))}
	for i, d := range t.constraints {
		if i != without {
			d.apply(&all)
		}
	}
	return all
}

// member returns the pod of a rank, and its name.
func (t *podGang) member(rank int) (pod *podInfo, name string) {
	pod = t.workers
	name = t.workers.Name
	switch {
	case t.leader != nil && rank == 0:
		pod = t.leader
		name = t.leader.Name
	case t.size > 1:
		name += "-" + strconv.Itoa(rank)
	}
	if t.names != nil {
		name = t.names[rank]
	}
	return pod, name
}
