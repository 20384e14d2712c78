package whatif

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// domain is a set of nodes in which the whole request must fit.
type domain struct {
	nodes []string
	// topology has the domain as one of its units. It is nil for the whole fleet.
	topology *network.Topology
	// copies is the result of copiesByTotals.
	copies float64
}

// domains returns the domains that the request may go to. The one with the most free resources comes first.
func (s *moveSearch) domains() []domain {
	for _, gang := range s.query.Gangs {
		level := requiredLevelOf(gang)
		if level == "" {
			continue
		}
		for _, topology := range s.Topologies.List() {
			mayUse := gang.Topology == "" || gang.Topology == topology.Name
			if mayUse && topology.Depth(level) > 0 {
				return s.domainsAt(topology, topology.Depth(level))
			}
		}
	}
	var names []string
	for node := range s.From("") {
		names = append(names, node.Name)
	}
	return []domain{{nodes: s.onlyCandidates(names)}}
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
func (s *moveSearch) domainsAt(topology *network.Topology, depth int) (domains []domain) {
	tree := s.Topologies.Tree(topology)
	for _, unit := range tree.Units[depth] {
		var names []string
		for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
			names = append(names, leaf.Name)
		}
		names = s.onlyCandidates(names)
		domains = append(domains, domain{nodes: names, topology: topology, copies: s.copiesByTotals(names...)})
	}
	slices.SortStableFunc(domains, func(a, b domain) int { return cmp.Compare(b.copies, a.copies) })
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
