package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podGang is a Gang that has been checked against the fleet.
type podGang struct {
	// spec is the gang as the request has it.
	spec    *headroomv1.Gang
	name    string
	workers *podInfo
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

// admitGang checks a gang and its pods. Its errors begin with the field.
func (r *Request) admitGang(spec *headroomv1.Gang) (*podGang, error) {
	workersSpec := proto.CloneOf(spec.GetWorkers())
	workersSpec.Name = cmp.Or(workersSpec.GetName(), spec.GetName())
	workers, err := r.admit(workersSpec)
	if err != nil {
		return nil, fmt.Errorf("workers: %w", err)
	}
	g := podGang{
		spec:    spec,
		name:    cmp.Or(spec.GetName(), workers.Name),
		workers: workers,
		uniform: true,
		size:    workers.Count,
	}
	if spec.GetLeader() != nil {
		leaderSpec := proto.CloneOf(spec.GetLeader())
		leaderSpec.Name = cmp.Or(leaderSpec.GetName(), g.name+"-leader")
		g.leader, err = r.admit(leaderSpec)
		if err != nil {
			return nil, fmt.Errorf("leader: %w", err)
		}
		g.size++
		g.uniform = len(spec.GetSlices()) == 0 && sameButForNameAndCount(leaderSpec, workersSpec)
	}
	topology, err := topologyFor(spec, r.fleet.Topologies.List())
	if err != nil {
		return nil, err
	}
	return g.inTree(r.fleet.Topologies.Tree(topology), r.fleet.Snapshot)
}

func sameButForNameAndCount(a, b *headroomv1.PodSpec) bool {
	a = proto.CloneOf(a)
	a.Name = b.GetName()
	a.Count = b.GetCount()
	return proto.Equal(a, b)
}

// inTree returns a copy of the gang whose constraints and running members refer to the levels and leaves of one tree.
func (g podGang) inTree(tree *network.Tree, snapshot cache.Snapshot) (*podGang, error) {
	g.tree = tree
	g.preferred = tree.Depth(g.spec.GetPreferredLevel())
	g.constraints = nil
	g.ranks = gang.Ranks{}
	if err := g.readConstraints(g.spec); err != nil {
		return nil, err
	}
	return &g, g.readRunningMembers(g.spec, snapshot)
}

func (g *podGang) readRunningMembers(spec *headroomv1.Gang, snapshot cache.Snapshot) error {
	g.ranks.Tree = g.tree
	g.ranks.Led = g.leader != nil
	g.ranks.Leaves = slices.Repeat([]int32{gang.Unplaced}, g.size)
	for i, m := range spec.GetRunning() {
		leaf, found := g.tree.Leaf(m.GetNode())
		switch {
		case snapshot.Get(m.GetNode()) == nil:
			return fmt.Errorf("running[%d].node: the fleet has no node %.253q", i, m.GetNode())
		case !found:
			return fmt.Errorf("running[%d].node: topology %s has no node %q", i, g.tree.Name, m.GetNode())
		}
		g.ranks.Leaves[m.GetRank()] = leaf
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
	case g.spec.GetMemberNames() != nil:
		return pod, g.spec.GetMemberNames()[rank]
	case isLeader || g.size == 1:
		return pod, pod.Name
	}
	return pod, pod.Name + "-" + strconv.Itoa(rank)
}
