package whatif

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// domains returns sets of nodes, of which the whole request must fit in one. The set with the most free resources comes first.
func (s *moveSearch) domains() [][]string {
	for _, gang := range s.query.Gangs {
		level := requiredLevelOf(gang)
		if level == "" {
			continue
		}
		for _, topology := range s.Topologies.List() {
			mayUse := gang.Topology == "" || gang.Topology == topology.Name
			if mayUse && topology.Depth(level) > 0 {
				return s.domainsAt(s.Topologies.Tree(topology), topology.Depth(level))
			}
		}
	}
	var names []string
	for node := range s.From("") {
		names = append(names, node.Name)
	}
	return [][]string{s.onlyCandidates(names)}
}

// requiredLevelOf returns a topology level of which a gang must stay within one unit, or "" if there is none.
func requiredLevelOf(gang *workload.Gang) string {
	level := gang.RequiredLevel
	for _, c := range gang.Constraints {
		if c.Hard && !c.Spread {
			level = cmp.Or(level, c.Level)
		}
	}
	return level
}

// domainsAt returns the nodes of each unit at one depth of a topology. The unit with the most free resources comes first.
func (s *moveSearch) domainsAt(tree *network.Tree, depth int) (domains [][]string) {
	for _, unit := range tree.Units[depth] {
		var names []string
		for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
			names = append(names, leaf.Name)
		}
		domains = append(domains, s.onlyCandidates(names))
	}
	slices.SortStableFunc(domains, func(a, b []string) int { return cmp.Compare(s.copiesByTotals(b...), s.copiesByTotals(a...)) })
	return domains
}

// onlyCandidates removes the stale nodes, and those that the request's list of candidates excludes.
func (s *moveSearch) onlyCandidates(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return s.Get(name).StaleAt(s.StaleBefore) })
	candidates := s.query.Candidates
	if len(candidates) == 0 {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(candidates, name) })
}

// copiesByTotals returns how many copies of the pod the free totals of some nodes cover, counting fractions of a copy.
func (s *moveSearch) copiesByTotals(names ...string) (sum float64) {
	for _, name := range names {
		copies := float64(model.MaxPods)
		for _, request := range s.podRequests {
			total, _ := s.Get(name).Setting.Totals.Find(request.Resource)
			copies = min(copies, float64(total.Allocatable-total.Least)/float64(request.Amount))
		}
		sum += copies
	}
	return sum
}
