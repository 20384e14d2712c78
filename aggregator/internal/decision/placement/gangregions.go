package placement

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/gang"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// region is some nodes among which a gang's place is looked for.
type region struct {
	leaves []int32
	// room is how many workers those nodes take in all.
	room int
	// Every valid place lies inside one of the regions that have isMaximal set, so ruling all of them out rules out every place.
	isMaximal bool
	// isAffinityDomain is set when the pods' affinity keeps them within the region.
	isAffinityDomain bool
}

// regions returns the regions to try, with the tightest first. They are the domains that the pods'
// affinity can choose from, or else the units of the gang's topology from the lowest level up.
func (s *gangSearch) regions() []region {
	tree := s.gang.tree
	for _, choice := range s.gang.workers.filters.Choices() {
		if choice.ByProvisioner {
			continue
		}
		var regions []region
		for _, place := range choice.Places {
			var leaves []int32
			for _, node := range place {
				if leaf := tree.Leaves[node]; leaf >= 0 {
					leaves = append(leaves, leaf)
				}
			}
			regions = append(regions, region{leaves: leaves, isMaximal: true, isAffinityDomain: true})
		}
		return s.tightestFirst(regions)
	}
	var regions []region
	highest := tree.Depth(s.gang.spec.RequiredLevel)
	for depth := max(highest, len(tree.Levels)-1); depth >= highest; depth-- {
		var level []region
		for _, unit := range tree.Units[depth] {
			r := region{isMaximal: depth == highest}
			for leaf := unit.FirstLeaf; leaf < unit.EndLeaf; leaf++ {
				r.leaves = append(r.leaves, leaf)
			}
			level = append(level, r)
		}
		regions = append(regions, s.tightestFirst(level)...)
	}
	return regions
}

// tightestFirst orders regions by their room, and the nodes of each with the most room first.
func (s *gangSearch) tightestFirst(regions []region) []region {
	room := s.workers.possible
	for i := range regions {
		slices.SortStableFunc(regions[i].leaves, func(a, b int32) int { return cmp.Compare(room[b], room[a]) })
		for _, leaf := range regions[i].leaves {
			regions[i].room += int(room[leaf])
		}
	}
	slices.SortStableFunc(regions, func(a, b region) int { return a.room - b.room })
	return regions
}

// missingWorkers counts the members that are not running, apart from a leader that differs from the workers.
func (s *gangSearch) missingWorkers() int {
	missing := countUnplaced(s.gang.ranks.Leaves)
	if s.leader != nil {
		missing--
	}
	return missing
}

// bestInRegion returns a place within a region that keeps the pods' rules. Without one, Proved says that the region has none.
func (s *gangSearch) bestInRegion(r region) foundPlace {
	wanted := s.missingWorkers()
	// Other pods of the request could satisfy the workers' affinity or even out their spread.
	canProve := !s.gang.workers.filters.DependsOnOtherPodSets() || s.gang.leader != nil
	if r.isAffinityDomain && r.room >= wanted {
		found := s.bestWithin(s.roomIn(r), r.leaves)
		if found.Shares == nil {
			found.Proved = found.Proved && canProve
			return found
		}
		if s.keepsPodRules(found) {
			return found
		}
	}
	limits, leaderLeaves, chosen := s.chooseNodes(r, wanted)
	if chosen == wanted {
		found := s.bestWithin(limits, leaderLeaves)
		if found.Shares != nil && s.keepsPodRules(found) {
			return found
		}
		return foundPlace{mostUnderPodRules: chosen}
	}
	_, orderIndependent := s.gang.workers.filters.OrderIndependent()
	proved := r.room < wanted && canProve || orderIndependent && s.leader == nil
	return foundPlace{Solution: gang.Solution{Proved: proved}, mostUnderPodRules: chosen}
}

// roomIn returns the room of each leaf, with none outside a region.
func (s *gangSearch) roomIn(r region) []int32 {
	limits := make([]int32, len(s.workers.possible))
	for _, leaf := range r.leaves {
		limits[leaf] = s.workers.possible[leaf]
	}
	return limits
}

// chooseNodes places the leader and then the workers in a region, one after another as their rules allow.
// It returns each leaf's workers, the leader's leaf, and how many workers were placed.
func (s *gangSearch) chooseNodes(r region, wanted int) (limits, leaderLeaves []int32, workers int) {
	filters := s.gang.workers.filters
	if s.leader != nil {
		at := slices.IndexFunc(r.leaves, func(leaf int32) bool {
			return s.leader.possible[leaf] > 0 && s.gang.leader.filters.CountedAt(s.nodeNumber(leaf)).Verdict != reason.NoFit
		})
		if at < 0 {
			return nil, nil, 0
		}
		leaderLeaves = r.leaves[at : at+1]
	}
	rooms := make([]nodeRoom, len(r.leaves))
	for i, leaf := range r.leaves {
		rooms[i] = nodeRoom{node: s.nodeNumber(leaf), copies: int(s.workers.possible[leaf])}
		if slices.Contains(leaderLeaves, leaf) {
			rooms[i].copies = int(s.workersBesideLeader(leaf, possible))
		}
	}
	for _, leaf := range leaderLeaves {
		leader := s.gang.leader.filters.Place(s.nodeNumber(leaf))
		filters.Count(leader, 1)
		defer filters.Count(leader, -1)
	}
	placed := placeCopies(filters, rooms, possible, wanted)
	removeCopies(filters, placed)
	if len(placed) < wanted {
		return nil, nil, len(placed)
	}
	limits = make([]int32, len(s.workers.possible))
	for _, pod := range placed {
		limits[s.gang.tree.Leaves[pod.Node]]++
	}
	return limits, leaderLeaves, wanted
}

// bestWithin solves with at most so many workers on each leaf, and with the leader on one of some leaves.
func (s *gangSearch) bestWithin(limits, leaderLeaves []int32) foundPlace {
	limited := *s
	limited.workerLimits = limits
	limited.workers = s.workers.atMost(limits)
	if s.leader != nil {
		leaderLimits := make([]int32, len(limits))
		for _, leaf := range leaderLeaves {
			leaderLimits[leaf] = 1
		}
		limited.leader = s.leader.atMost(leaderLimits)
	}
	return limited.best(s.gang.allRules())
}

func (c leafCapacity) atMost(limits []int32) *leafCapacity {
	c.sure = slices.Clone(c.sure)
	c.possible = slices.Clone(c.possible)
	for leaf, limit := range limits {
		c.sure[leaf] = min(c.sure[leaf], limit)
		c.possible[leaf] = min(c.possible[leaf], limit)
	}
	return &c
}

// exclusiveDoubts doubts a gang with exclusive topology if the scheduler may send its first pod to a domain that lacks room for the rest.
// A hold and a required level each choose the domain for the whole gang.
func (s *gangSearch) exclusiveDoubts() []reason.Doubt {
	spec := s.gang.spec
	if spec.Exclusive.TopologyKey == "" || s.forHold || spec.RequiredLevel != "" {
		return nil
	}
	first := cmp.Or(s.leader, s.workers)
	takesFirstPod := func(leaf int32) bool { return first.possible[leaf] > 0 }
	for _, r := range s.regions() {
		if r.isAffinityDomain && r.room < s.missingWorkers() && slices.ContainsFunc(r.leaves, takesFirstPod) {
			return []reason.Doubt{rules.FirstReplicaDecides{TopologyKey: spec.Exclusive.TopologyKey}}
		}
	}
	return nil
}
