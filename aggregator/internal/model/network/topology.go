// Package network describes the fabrics of a cluster as trees of units, and
// the distances in them. Package gang places pods in such a tree.
package network

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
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
	// Levels lists the levels from the top down, and ends with the level of the nodes.
	Levels []Level
	// Cluster is the link between nodes that share no unit.
	Cluster      Link
	Disconnected bool
	Notes        []string
	// Paths gives the units above each node, for a topology that lists its tree. It is nil for a topology that is read
	// from labels.
	Paths map[string][]string
}

// Level is one tier of a topology. Its Link is the link between nodes whose lowest common unit is at this level.
type Level struct {
	Name, Label string
	Link
}

// New checks a spec and returns its topology. Each error begins with the name of the field.
func New(name string, spec *headroomv1.TopologySpec) (*Topology, error) {
	t := &Topology{Name: name, Disconnected: spec.GetDisconnected(), Notes: spec.GetNotes()}
	explicit := len(spec.GetTree())+len(spec.GetNodes()) > 0
	var err error
	t.Cluster, err = ParseLink(spec.GetCluster().GetHops(), spec.GetCluster().GetLatency(), spec.GetCluster().GetBandwidth())
	if err != nil {
		return nil, fmt.Errorf("cluster.%w", err)
	}
	count := len(spec.GetLevels())
	needsLevels := !explicit && spec.GetNodeLevel() == ""
	switch {
	case count == 0 && needsLevels:
		return nil, errors.New("levels: missing")
	case count > MaxLevels:
		return nil, fmt.Errorf("levels: %d are past the limit of %d", count, MaxLevels)
	}
	nodes := Level{Name: cmp.Or(spec.GetNodeLevel(), NodeLevel), Label: corev1.LabelHostname}
	for i, own := range spec.GetLevels() {
		level, err := newLevel(own, explicit)
		if err == nil {
			err = t.checkLevelIsNew(level, nodes)
		}
		if err != nil {
			return nil, fmt.Errorf("levels[%d].%w", i, err)
		}
		t.Levels = append(t.Levels, level)
	}
	t.Levels = append(t.Levels, nodes)
	if explicit {
		t.Paths = map[string][]string{}
		err = t.addBranch(nil, "", spec.GetTree(), spec.GetNodes())
	}
	return t, err
}

func newLevel(spec *headroomv1.TopologyLevel, explicit bool) (level Level, err error) {
	level = Level{Name: cmp.Or(spec.GetName(), path.Base(spec.GetNodeLabel())), Label: spec.GetNodeLabel()}
	hasOnlyName := spec.GetName() != "" && level.Label == ""
	switch {
	case explicit && !hasOnlyName:
		return level, errors.New("name: with a tree, a level has a name and no nodeLabel")
	case !explicit && len(validation.IsQualifiedName(level.Label)) > 0:
		return level, fmt.Errorf("nodeLabel: %.80q is not the key of a label", level.Label)
	}
	level.Link, err = ParseLink(spec.GetHops(), spec.GetLatency(), spec.GetBandwidth())
	return level, err
}

// checkLevelIsNew fails if a level has the name or label of an earlier level, or of the level of the nodes.
func (t *Topology) checkLevelIsNew(level, nodes Level) error {
	hasNodesName := level.Name == nodes.Name || level.Name == NodeLevel
	if hasNodesName || level.Label == nodes.Label {
		return errors.New("name: the nodes are the lowest level already")
	}
	if t.Depth(level.Name) > 0 || t.Depth(level.Label) > 0 {
		return fmt.Errorf("name: an earlier level is %.60q too, or has its label", level.Name)
	}
	return nil
}

// addBranch adds to Paths the units and nodes that lie under a path. field is the name of their parent's field in
// errors, with a final dot.
func (t *Topology) addBranch(above []string, field string, units []*headroomv1.TopologyBranch, nodes []string) error {
	unitsField := field + "units"
	lowest := len(above) == len(t.Levels)-1
	if field == "" {
		unitsField = "tree"
	}
	switch {
	case lowest && len(units) > 0:
		return fmt.Errorf("%s: deeper than the %d levels", unitsField, len(above))
	case !lowest && len(nodes) > 0:
		return fmt.Errorf("%snodes: only units of the lowest level, %s, have nodes", field, t.Levels[len(t.Levels)-2].Name)
	}
	for i, list := range nodes {
		names, err := Hostlist(list, MaxNodes-len(t.Paths))
		if err != nil {
			return fmt.Errorf("%snodes[%d]: %w", field, i, err)
		}
		for _, name := range names {
			if earlier, repeated := t.Paths[name]; repeated {
				return fmt.Errorf("%snodes[%d]: node %.253q is under %q too", field, i, name, strings.Join(earlier, "/"))
			}
			t.Paths[name] = above
		}
	}
	named := map[string]bool{}
	for i, unit := range units {
		own := fmt.Sprintf("%s[%d].", unitsField, i)
		if unit.GetName() == "" || named[unit.GetName()] {
			return fmt.Errorf("%sname: %.60q is missing or repeated", own, unit.GetName())
		}
		named[unit.GetName()] = true
		if err := t.addBranch(append(slices.Clip(above), unit.GetName()), own, unit.GetUnits(), unit.GetNodes()); err != nil {
			return err
		}
	}
	return nil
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
	return depth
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
