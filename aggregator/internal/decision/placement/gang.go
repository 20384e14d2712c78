package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// podGang is a Gang that has been checked against the fleet.
type podGang struct {
	// spec is the gang as the request has it.
	spec *workload.Gang
	name string
	// position is the gang's index in the request. firstAlike is that of the first gang in a run of gangs that differ only in their names.
	position, firstAlike int
	// group is nil unless the gang is one pod set of a larger gang.
	group *gangGroup
	// unchangedPods counts the running pods of each of the gang's workloads. It is nil unless all of those pods stay.
	unchangedPods map[runningKey]int
	workers       *podInfo
	// leader is nil for a gang without one.
	leader *podInfo
	// uniform is set when any member could take the place of any other.
	uniform bool
	// size counts the workers and the leader.
	size int

	tree        *network.Tree
	constraints []gangConstraint
	// preferred is the depth of the preferred level, or 0.
	preferred int
	ranks     gang.Ranks
	// ignoredLevels were left out of the tree, because some nodes lack their labels.
	ignoredLevels []network.Level
}

// prepareGang checks a gang and its pods. Its errors begin with the field.
func (r *Request) prepareGang(spec *workload.Gang) (*podGang, error) {
	group := model.GeneratedLabelValue(spec.Workers.Namespace + "/" + cmp.Or(spec.Name, spec.Workers.Name))
	workersSpec := spec.Exclusive.Apply(*spec.Workers, group)
	workersSpec.Name = cmp.Or(workersSpec.Name, spec.Name)
	workers, err := r.preparePod(workersSpec)
	if err != nil {
		return nil, fmt.Errorf("workers: %w", err)
	}
	g := podGang{
		spec:    spec,
		name:    cmp.Or(spec.Name, workers.Name),
		workers: workers,
		uniform: true,
		size:    workers.Count,
	}
	if spec.Leader != nil {
		leaderSpec := spec.Exclusive.Apply(*spec.Leader, group)
		leaderSpec.Name = cmp.Or(leaderSpec.Name, g.name+"-leader")
		g.leader, err = r.preparePod(leaderSpec)
		if err != nil {
			return nil, fmt.Errorf("leader: %w", err)
		}
		g.size++
		g.uniform = len(spec.Slices) == 0 && sameButForNameAndCount(leaderSpec, workersSpec)
	}
	g.unchangedPods = g.countUnchangedPods()
	topology, err := topologyFor(spec, r.fleet.Topologies.List())
	if err != nil {
		return nil, err
	}
	tree := r.fleet.Topologies.Tree(topology)
	if staying := g.runningMembers(tree, r.fleet.Names()); len(staying) > 0 && len(spec.Running) == 0 {
		g.spec = new(*spec)
		g.spec.Running = staying
	}
	return g.inTree(tree, r.fleet.Snapshot)
}

// prepareGangs checks the gangs of a query, and their groups.
func (r *Request) prepareGangs(specs []*workload.Gang) error {
	groups := map[string]*gangGroup{}
	for i, given := range specs {
		spec := withoutMissingTiers(given, r.fleet.Topologies.List())
		g, err := r.prepareNextGang(spec)
		isFirstOfGroup := spec.Group.Name != "" && groups[spec.Group.Name] == nil
		if err == nil && isFirstOfGroup {
			groups[spec.Group.Name], err = r.prepareGroup(spec)
		}
		if err != nil {
			return fmt.Errorf("gangs[%d].%w", i, err)
		}
		g.position = i
		g.group = groups[spec.Group.Name]
		r.gangs = append(r.gangs, g)
	}
	return nil
}

// prepareNextGang is prepareGang, but a gang that is like the one before it shares that gang's pods.
func (r *Request) prepareNextGang(spec *workload.Gang) (*podGang, error) {
	firstAlike := len(r.gangs)
	if firstAlike > 0 && areAlike(*r.gangs[firstAlike-1].spec, *spec) {
		firstAlike = r.gangs[firstAlike-1].firstAlike
	}
	// The pods of gangs with exclusive topology differ in a label.
	if firstAlike == len(r.gangs) || spec.Exclusive.TopologyKey != "" {
		g, err := r.prepareGang(spec)
		if err == nil {
			g.firstAlike = firstAlike
		}
		return g, err
	}
	g := *r.gangs[firstAlike]
	g.spec = spec
	g.name = cmp.Or(spec.Name, g.workers.Name)
	return &g, r.addToPodCount(g.size)
}

func sameButForNameAndCount(a, b *model.PodSpec) bool {
	sameUnencoded := a.NodeName == b.NodeName && a.Hold == b.Hold && maps.Equal(a.Labels, b.Labels)
	return sameUnencoded && model.EncodeSpec(*a) == model.EncodeSpec(*b)
}

// inTree returns a copy of the gang whose constraints and running members refer to the levels and leaves of one tree.
func (g podGang) inTree(tree *network.Tree, snapshot cache.Snapshot) (*podGang, error) {
	g.tree = tree
	g.preferred = tree.Depth(g.spec.PreferredLevel)
	g.constraints = nil
	g.ranks = gang.Ranks{}
	if err := g.readConstraints(g.spec); err != nil {
		return nil, err
	}
	return &g, g.readRunningMembers(g.spec, snapshot)
}

func (g *podGang) readRunningMembers(spec *workload.Gang, snapshot cache.Snapshot) error {
	g.ranks.Tree = g.tree
	g.ranks.HasLeader = g.leader != nil
	g.ranks.Leaves = slices.Repeat([]int32{gang.Unplaced}, g.size)
	for i, m := range spec.Running {
		leaf, found := g.tree.Leaf(m.Node)
		switch {
		case snapshot.Get(m.Node) == nil:
			return fmt.Errorf("running[%d].node: the fleet has no node %.253q", i, m.Node)
		case !found:
			return fmt.Errorf("running[%d].node: topology %s has no node %q", i, g.tree.Name, m.Node)
		}
		g.ranks.Leaves[m.Rank] = leaf
	}
	return nil
}

func (g *podGang) levelName(depth int) string { return g.tree.Levels[depth-1].Name }

// member returns the pod of a rank, and that member's own name.
func (g *podGang) member(rank int) (pod *podInfo, name string) {
	pod = g.workers
	isLeader := g.leader != nil && rank == 0
	if isLeader {
		pod = g.leader
	}
	switch {
	case len(g.spec.MemberNames) > 0:
		return pod, g.spec.MemberNames[rank]
	case isLeader || g.size == 1:
		return pod, pod.Name
	}
	return pod, pod.Name + "-" + strconv.Itoa(rank)
}

// pods returns the gang's leader, if it has one, and its workers.
func (g *podGang) pods() []*podInfo {
	if g.leader == nil {
		return []*podInfo{g.workers}
	}
	return []*podInfo{g.leader, g.workers}
}

// prefilterGang returns a copy of a gang with the rules of its pods prepared.
func (r *Request) prefilterGang(g *podGang) *podGang {
	prepared := *g
	prepared.workers = r.prefilter(g.workers)
	if g.leader != nil {
		prepared.leader = r.prefilter(g.leader)
	}
	return &prepared
}
