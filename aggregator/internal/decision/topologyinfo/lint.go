package topologyinfo

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// checks lists what Lint looks for in each topology.
var checks = []func(*network.Tree, []network.Member) []Finding{
	levelInversions,
	switchInversions,
	severalParents,
	importNotes,
	missingLabels,
	notInFleet,
	notInTree,
}

// LintResult is the outcome of checking some topologies.
type LintResult struct {
	// Topologies has the names of the topologies that were checked.
	Topologies []string
	Groups     []FindingGroup
}

// Lint checks the trees of several topologies. members lists the nodes that the trees were built from.
func Lint(trees []*network.Tree, members []network.Member) LintResult {
	var result LintResult
	result.add(nil, unreadableAnnotations(members))
	for _, tree := range trees {
		result.Topologies = append(result.Topologies, tree.Name)
		for _, check := range checks {
			result.add(tree.Topology, check(tree, members))
		}
	}
	return result
}

func (r *LintResult) add(topology *network.Topology, findings []Finding) {
	if len(findings) > 0 {
		r.Groups = append(r.Groups, FindingGroup{Topology: topology, Findings: findings})
	}
}

// nodeFindings gathers the nodes that have the same cause into one finding. The zero value is empty.
type nodeFindings struct {
	list    []Finding
	indexOf map[Cause]int
}

// add records that a node has a cause, which must be comparable.
func (f *nodeFindings) add(node string, cause Cause) {
	if f.indexOf == nil {
		f.indexOf = map[Cause]int{}
	}
	i, known := f.indexOf[cause]
	if !known {
		i = len(f.list)
		f.indexOf[cause] = i
		f.list = append(f.list, Finding{Cause: cause})
	}
	f.list[i].Nodes = append(f.list[i].Nodes, node)
}

func unreadableAnnotations(members []network.Member) []Finding {
	var found nodeFindings
	for _, m := range members {
		if _, err := network.ParseSwitches(m.Switches); err != nil {
			found.add(m.Name, UnreadableAnnotation{ParseError: err.Error()})
		}
	}
	return found.list
}

// inversion is an upper tier that has less latency than a lower tier.
type inversion struct{ Lower, Upper Tier }

// latencyInversions finds each tier that has less latency than a tier below it. tiers is ordered from the top down.
func latencyInversions(tiers []Tier) (inversions []inversion) {
	var slowest Tier
	for _, current := range slices.Backward(tiers) {
		if current.Latency >= slowest.Latency {
			slowest = current
		} else if current.Latency > 0 {
			inversions = append(inversions, inversion{Lower: slowest, Upper: current})
		}
	}
	return inversions
}

func levelInversions(t *network.Tree, _ []network.Member) (found []Finding) {
	tiers := []Tier{{Latency: t.Cluster.Latency}}
	for _, level := range t.Levels {
		tiers = append(tiers, Tier{Level: level.Name, Latency: level.Latency})
	}
	for _, inverted := range latencyInversions(tiers) {
		found = append(found, Finding{Cause: LevelLatencyFalls(inverted)})
	}
	return found
}

func switchInversions(t *network.Tree, members []network.Member) []Finding {
	var found nodeFindings
	for _, m := range members {
		links, _ := network.ParseSwitches(m.Switches) // unreadableAnnotations reports the error.
		if links == nil {
			continue
		}
		var tiers []Tier
		path, _ := t.Path(m)
		for i, name := range path {
			tiers = append(tiers, Tier{Level: t.Levels[i].Name, Switch: name, Latency: links[name].Latency})
		}
		for _, inverted := range latencyInversions(tiers) {
			found.add(m.Name, SwitchLatencyFalls(inverted))
		}
	}
	return found.list
}

// severalParents finds the unit names that appear under more than one parent.
func severalParents(t *network.Tree, _ []network.Member) (found []Finding) {
	for depth := 2; depth < len(t.Levels); depth++ {
		unitsByName := map[string][]network.Unit{}
		for _, u := range t.Units[depth] {
			if !u.Unknown {
				unitsByName[u.Name] = append(unitsByName[u.Name], u)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(unitsByName)) {
			units := unitsByName[name]
			if len(units) > 1 {
				found = append(found, sameNameFinding(t, depth, units))
			}
		}
	}
	return found
}

// sameNameFinding returns the finding about several units at one depth that have the same name.
func sameNameFinding(t *network.Tree, depth int, units []network.Unit) Finding {
	// The smallest unit comes first, since its nodes are the likeliest to be mislabelled.
	slices.SortStableFunc(units, func(a, b network.Unit) int { return cmp.Compare(a.EndLeaf-a.FirstLeaf, b.EndLeaf-b.FirstLeaf) })
	cause := SeveralParents{Level: t.Levels[depth-1].Name, Unit: units[0].Name}
	var nodes []string
	for _, u := range units {
		cause.Parents = append(cause.Parents, t.PathOf(depth-1, u.Parent))
		nodes = append(nodes, nodesOf(t, u)...)
	}
	return Finding{Cause: cause, Nodes: nodes}
}

func importNotes(t *network.Tree, _ []network.Member) (found []Finding) {
	for _, note := range t.Notes {
		found = append(found, Finding{Cause: ImportNote{Note: note}})
	}
	return found
}

func missingLabels(t *network.Tree, members []network.Member) []Finding {
	var found nodeFindings
	for _, m := range members {
		path, _ := t.Path(m)
		for i, name := range path {
			if name == "" {
				found.add(m.Name, MissingLabel{Level: t.Levels[i].Name, Label: t.Levels[i].Label})
			}
		}
	}
	return found.list
}

func notInFleet(t *network.Tree, _ []network.Member) []Finding {
	var found nodeFindings
	for _, name := range slices.Sorted(maps.Keys(t.Paths)) {
		_, present := t.Leaf(name)
		if !present {
			found.add(name, NotInFleet{})
		}
	}
	return found.list
}

func notInTree(t *network.Tree, members []network.Member) []Finding {
	var found nodeFindings
	for i, m := range members {
		if t.Leaves[i] < 0 {
			found.add(m.Name, NotInTree{})
		}
	}
	return found.list
}
