package network

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

const (
	// HyperNodeTopology is the name of the topology that Volcano's HyperNodes make.
	HyperNodeTopology = "volcano"

	tierPrefix        = "tier-"
	maxHyperNodeNotes = 20
)

// FromHyperNodes returns the topology that HyperNodes make of the members. It has one level for each tier.
// Every member is part of it, as every node lies under Volcano's implicit top HyperNode.
func FromHyperNodes(hyperNodes []*kubeobject.HyperNode, members []Member) *Topology {
	t := &Topology{Name: HyperNodeTopology, Paths: map[string][]string{}, TierNames: map[string]int{}}
	lowestFirst := slices.Clone(hyperNodes)
	slices.SortStableFunc(lowestFirst, func(a, b *kubeobject.HyperNode) int { return a.Tier - b.Tier })
	t.addTiers(lowestFirst)

	parents := t.hyperNodeParents(lowestFirst)
	nearest := t.nearestHyperNodes(lowestFirst, members)
	for _, member := range members {
		t.Paths[member.Name] = t.pathFrom(nearest[member.Name], parents)
	}

	if len(t.Notes) > maxHyperNodeNotes {
		more := fmt.Sprintf("and %d more", len(t.Notes)-maxHyperNodeNotes)
		t.Notes = append(t.Notes[:maxHyperNodeNotes], more)
	}
	return t
}

func (t *Topology) addNote(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// addTiers gives the topology its levels.
func (t *Topology) addTiers(lowestFirst []*kubeobject.HyperNode) {
	for _, hyperNode := range lowestFirst {
		t.Tiers = append(t.Tiers, hyperNode.Tier)
		_, isNamed := t.TierNames[hyperNode.TierName]
		if !isNamed {
			t.TierNames[hyperNode.TierName] = hyperNode.Tier
		}
	}
	delete(t.TierNames, "")
	t.Tiers = slices.Compact(t.Tiers)
	if len(t.Tiers) > MaxLevels {
		t.addNote("the tiers from %d up are past the limit of %d levels, and are left out", t.Tiers[MaxLevels], MaxLevels)
		t.Tiers = t.Tiers[:MaxLevels]
	}
	slices.Reverse(t.Tiers)
	for _, tier := range t.Tiers {
		t.Levels = append(t.Levels, Level{Name: tierPrefix + strconv.Itoa(tier)})
	}
	t.Levels = append(t.Levels, Level{Name: NodeLevel, Label: corev1.LabelHostname})
}

// hyperNodeParents returns the parent of each HyperNode that has one. A parent's tier is above its child's, so there is no cycle.
func (t *Topology) hyperNodeParents(lowestFirst []*kubeobject.HyperNode) map[string]*kubeobject.HyperNode {
	byName := map[string]*kubeobject.HyperNode{}
	for _, hyperNode := range lowestFirst {
		byName[hyperNode.Name] = hyperNode
	}
	parents := map[string]*kubeobject.HyperNode{}
	for _, parent := range lowestFirst {
		for _, name := range parent.Children {
			child := byName[name]
			earlier := parents[name]
			switch {
			case child == nil:
				t.addNote("HyperNode %s has the member %s, which does not exist", parent.Name, name)
			case child.Tier >= parent.Tier:
				t.addNote("HyperNode %s has the member %s, whose tier is not lower; that member is left out", parent.Name, name)
			case earlier == nil:
				parents[name] = parent
			case earlier != parent:
				t.addNote("HyperNode %s is in both %s and %s; it is taken to be in %[2]s", name, earlier.Name, parent.Name)
			}
		}
	}
	return parents
}

// nearestHyperNodes returns, for each node, the HyperNode of the lowest tier that selects it.
func (t *Topology) nearestHyperNodes(lowestFirst []*kubeobject.HyperNode, members []Member) map[string]*kubeobject.HyperNode {
	nearest := map[string]*kubeobject.HyperNode{}
	for _, hyperNode := range lowestFirst {
		for _, node := range nodesOf(hyperNode, members) {
			earlier := nearest[node]
			switch {
			case earlier == nil:
				nearest[node] = hyperNode
			case earlier != hyperNode:
				t.addNote("node %s is in both %s and %s; it is taken to be in %[2]s", node, earlier.Name, hyperNode.Name)
			}
		}
	}
	return nearest
}

// nodesOf returns the names of the nodes that a HyperNode selects. A name may be repeated.
func nodesOf(hyperNode *kubeobject.HyperNode, members []Member) []string {
	names := slices.Clone(hyperNode.NodeNames)
	if len(hyperNode.NodePatterns)+len(hyperNode.NodeSelectors) == 0 {
		return names
	}
	for _, member := range members {
		matchesName := func(pattern *regexp.Regexp) bool { return pattern.MatchString(member.Name) }
		matchesLabels := func(selector labels.Selector) bool { return selector.Matches(labels.Set(member.Labels)) }
		if slices.ContainsFunc(hyperNode.NodePatterns, matchesName) || slices.ContainsFunc(hyperNode.NodeSelectors, matchesLabels) {
			names = append(names, member.Name)
		}
	}
	return names
}

// pathFrom returns the units above a node whose nearest HyperNode is given. At each level, the unit is the node's highest
// HyperNode that is not above the level's tier, or "" if it has none.
func (t *Topology) pathFrom(nearest *kubeobject.HyperNode, parents map[string]*kubeobject.HyperNode) []string {
	path := make([]string, len(t.Tiers))
	for hyperNode := nearest; hyperNode != nil; hyperNode = parents[hyperNode.Name] {
		for i, tier := range t.Tiers {
			if hyperNode.Tier <= tier {
				path[i] = hyperNode.Name
			}
		}
	}
	return path
}

// tierOf returns the tier that a level's name stands for. It finds none unless the topology is made of HyperNodes.
func (t *Topology) tierOf(level string) (tier int, found bool) {
	tier, found = t.TierNames[level]
	if found {
		return tier, true
	}
	number, hasPrefix := strings.CutPrefix(level, tierPrefix)
	tier, err := strconv.Atoi(number)
	return tier, hasPrefix && err == nil && len(t.Tiers) > 0
}

func (t *Topology) isAboveAllTiers(level string) bool {
	tier, found := t.tierOf(level)
	return found && tier > t.Tiers[0]
}

// tierDepth returns the depth of the highest level that is not above the named tier.
// It returns 0 if there is no such level, and for a tier above all others.
func (t *Topology) tierDepth(level string) int {
	wanted, found := t.tierOf(level)
	if !found || t.isAboveAllTiers(level) {
		return 0
	}
	return 1 + slices.IndexFunc(t.Tiers, func(tier int) bool { return tier <= wanted })
}

// IsTier reports whether a level's name is that of a tier of HyperNodes.
func IsTier(level string) bool {
	number, hasPrefix := strings.CutPrefix(level, tierPrefix)
	_, err := strconv.Atoi(number)
	return hasPrefix && err == nil
}
