// Package network describes the fabrics of a cluster as trees of units, and
// the distances in them. Package gang places pods in such a tree.
package network

import (
	"slices"
)

// MaxLevels is the most levels that a topology may have above its nodes.
const MaxLevels = 16

// NodeLevel always names the lowest level.
const NodeLevel = "node"

// Topology is one fabric. It is immutable.
type Topology struct {
	Name string
	// Detected is set when the topology was recognised from well-known labels.
	Detected bool
	// ClusterDefault is set when the topology comes before others, for a gang that names no topology.
	ClusterDefault bool
	// Levels lists the levels from the top down, and ends with the level of the nodes.
	Levels []Level
	// Cluster is the link between nodes that share no unit.
	Cluster      Link
	Disconnected bool
	Notes        []string
	// Paths gives the units above each node, for a topology that lists its tree. It is nil for a topology that is read
	// from labels.
	Paths map[string][]string

	// Tiers has Volcano's tier for each level above the nodes, and TierNames has the tier of each tierName.
	// Both are nil unless the topology is made of HyperNodes.
	Tiers     []int
	TierNames map[string]int
}

// Level is one tier of a topology. Its Link is the link between nodes whose lowest common unit is at this level.
type Level struct {
	Name, Label string
	Link
}

// Depth returns the depth of the level with a name or label, counting from 1 at the top. It returns 0 if there is no
// such level.
func (t *Topology) Depth(level string) int {
	if level == "" {
		return 0
	}
	depth := 1 + slices.IndexFunc(t.Levels, func(l Level) bool { return l.Name == level || l.Label == level })
	if depth == 0 && level == NodeLevel {
		return len(t.Levels)
	}
	if depth == 0 {
		return t.tierDepth(level)
	}
	return depth
}

// HasLevel reports whether a gang may name a level. That includes a tier above the highest HyperNode, which is the whole
// topology and has the depth 0.
func (t *Topology) HasLevel(level string) bool {
	return t.Depth(level) > 0 || t.isAboveAllTiers(level)
}

// LevelNames returns the levels' names from the top down.
func (t *Topology) LevelNames() (names []string) {
	for _, level := range t.Levels {
		names = append(names, level.Name)
	}
	return names
}

// Path returns the unit above a node at each level, with "" for a label that the node lacks. included reports whether
// the node is part of the topology.
func (t *Topology) Path(m Member) (units []string, included bool) {
	if t.Paths != nil {
		units, included = t.Paths[m.Name]
		return units, included
	}
	for _, level := range t.Levels[:len(t.Levels)-1] {
		units = append(units, m.Labels[level.Label])
	}
	return units, true
}

// WithoutLevels returns a topology of labels that lacks some of this one's levels.
func (t *Topology) WithoutLevels(dropped []Level) *Topology {
	shorter := *t
	shorter.Levels = slices.DeleteFunc(slices.Clone(t.Levels), func(level Level) bool { return slices.Contains(dropped, level) })
	return &shorter
}

// SkippedLevels returns the levels whose label some member lacks although it has the label of a lower level.
func (t *Topology) SkippedLevels(members []Member) []Level {
	labelled := t.Levels[:len(t.Levels)-1]
	var skipped []Level
	for depth, level := range labelled {
		skips := func(m Member) bool {
			hasLower := slices.ContainsFunc(labelled[depth+1:], func(lower Level) bool { return m.Labels[lower.Label] != "" })
			return m.Labels[level.Label] == "" && hasLower
		}
		if slices.ContainsFunc(members, skips) {
			skipped = append(skipped, level)
		}
	}
	return skipped
}
