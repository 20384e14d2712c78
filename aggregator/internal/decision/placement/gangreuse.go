package placement

import (
	"context"
	"reflect"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file lets a run of like gangs, such as the replicas of a LeaderWorkerSet, cost the same for each gang however many came before it.

// triedGang is what the next gang can reuse if it is alike.
type triedGang struct {
	firstAlike   int
	answer       *GangAdvice
	updateDoubts []reason.Doubt
	rooms        map[roomKey]*savedRoom
}

type roomKey struct {
	tree     *network.Tree
	isLeader bool
}

// savedRoom is each node's capacity apart from the counting rules, as it was once so many pods had been placed on some nodes.
type savedRoom struct {
	nodes    *index.Index
	placed   int
	capacity *leafCapacity
	// besideLeader is only in a leader's room. It is as in a gangSearch.
	besideLeader map[int32]nodeCapacity
}

// areAlike reports whether two gangs differ only in their names.
func areAlike(a, b workload.Gang) bool {
	b.Name = a.Name
	b.MemberNames = a.MemberNames
	b.Group.Name = a.Group.Name
	return len(a.Running) == 0 && a.Workers.Name != "" && reflect.DeepEqual(a, b)
}

// countLeavesCached is countLeaves for a pod of the gang that is being placed. After the first gang, it counts only the nodes that have been given pods since.
func (p *planner) countLeavesCached(ctx context.Context, g *podGang, pod *podInfo) (*leafCapacity, error) {
	if p.lastGang == nil || pod.Shares() || p.askEveryNode {
		return p.countLeaves(ctx, g.tree, pod)
	}
	key := roomKey{tree: g.tree, isLeader: pod == g.leader}
	saved := p.lastGang.rooms[key]
	if saved == nil || saved.nodes != p.fleet.Index {
		capacity, err := p.countLeavesLocally(ctx, g.tree, pod)
		if err != nil {
			return nil, err
		}
		p.lastGang.rooms[key] = &savedRoom{nodes: p.fleet.Index, placed: len(p.cluster.Placed), capacity: capacity, besideLeader: map[int32]nodeCapacity{}}
		return capacity.underLastingRules(g.tree), nil
	}

	capacity := &leafCapacity{pod: pod, sure: saved.capacity.sure, possible: saved.capacity.possible, sharing: p.fleet.EmptySet()}
	changed := p.fleet.EmptySet()
	for _, placed := range p.cluster.Placed[saved.placed:] {
		changed.Set(uint(placed.Node))
		delete(saved.besideLeader, g.tree.Leaves[placed.Node])
	}
	saved.placed = len(p.cluster.Placed)
	if err := p.countEach(ctx, g.tree, capacity, changed); err != nil {
		return nil, err
	}
	return capacity.underLastingRules(g.tree), nil
}

// besideLeaderOf returns what is known of how many workers each node takes beside the gang's leader. countLeavesCached must have counted the leader.
func (p *planner) besideLeaderOf(g *podGang) map[int32]nodeCapacity {
	if p.lastGang != nil && !g.hasCountingRules() && !g.workers.Shares() {
		if saved := p.lastGang.rooms[roomKey{tree: g.tree, isLeader: true}]; saved != nil {
			return saved.besideLeader
		}
	}
	return map[int32]nodeCapacity{}
}
