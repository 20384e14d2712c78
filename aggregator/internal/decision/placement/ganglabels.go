package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// withoutSkippedLevels returns the gang in a tree that lacks the upper levels whose labels only some nodes have.
// A node without such a label is in no lower unit either, although its lower labels may well be right.
// It returns nil if there is no such level, or if someone defined the topology's levels.
func (g *podGang) withoutSkippedLevels(snapshot cache.Snapshot) (*podGang, error) {
	topology := g.tree.Topology
	if !topology.Detected {
		return nil, nil
	}
	members := snapshot.Topologies.Members()
	skipped := topology.SkippedLevels(members)
	for _, named := range levelsNamed(g.spec) {
		skipped = slices.DeleteFunc(skipped, func(level network.Level) bool { return level.Name == named.name || level.Label == named.name })
	}
	if len(skipped) == 0 {
		return nil, nil
	}
	shorter := *g
	shorter.ignoredLevels = skipped
	return shorter.inTree(network.NewTree(topology.WithoutLevels(skipped), members), snapshot)
}

// ignoredLevelDoubts returns a doubt for each topology level that was ignored to find the place.
func (g *podGang) ignoredLevelDoubts() []reason.Doubt {
	var doubts []reason.Doubt
	for _, level := range g.ignoredLevels {
		doubts = append(doubts, reason.LevelIgnored{Label: level.Label})
	}
	return doubts
}
