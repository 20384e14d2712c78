package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// topologyFromSpec checks a spec and returns its topology. Each error begins with the name of the field.
func topologyFromSpec(name string, spec *headroomv1.TopologySpec) (*network.Topology, error) {
	t := &network.Topology{
		Name:           name,
		ClusterDefault: spec.GetClusterDefault(),
		Disconnected:   spec.GetDisconnected(),
		Notes:          spec.GetNotes(),
	}
	explicit := len(spec.GetTree())+len(spec.GetNodes()) > 0
	cluster := spec.GetCluster()
	var err error
	t.Cluster, err = network.ParseLink(cluster.GetHops(), cluster.GetLatency(), cluster.GetBandwidth())
	if err != nil {
		return nil, fmt.Errorf("cluster.%w", err)
	}
	count := len(spec.GetLevels())
	needsLevels := !explicit && spec.GetNodeLevel() == ""
	switch {
	case count == 0 && needsLevels:
		return nil, errors.New("levels: missing")
	case count > network.MaxLevels:
		return nil, fmt.Errorf("levels: %d are past the limit of %d", count, network.MaxLevels)
	}
	nodes := network.Level{Name: cmp.Or(spec.GetNodeLevel(), network.NodeLevel), Label: corev1.LabelHostname}
	for i, own := range spec.GetLevels() {
		level, err := levelFromSpec(own, explicit)
		if err == nil {
			err = checkLevelIsNew(t, level, nodes)
		}
		if err != nil {
			return nil, fmt.Errorf("levels[%d].%w", i, err)
		}
		t.Levels = append(t.Levels, level)
	}
	t.Levels = append(t.Levels, nodes)
	if explicit {
		t.Paths = map[string][]string{}
		err = addBranch(t, nil, "", spec.GetTree(), spec.GetNodes())
	}
	return t, err
}

func levelFromSpec(spec *headroomv1.TopologyLevel, explicit bool) (level network.Level, err error) {
	level = network.Level{Name: cmp.Or(spec.GetName(), path.Base(spec.GetNodeLabel())), Label: spec.GetNodeLabel()}
	hasOnlyName := spec.GetName() != "" && level.Label == ""
	switch {
	case explicit && !hasOnlyName:
		return level, errors.New("name: with a tree, a level has a name and no nodeLabel")
	case !explicit && len(validation.IsQualifiedName(level.Label)) > 0:
		return level, fmt.Errorf("nodeLabel: %.80q is not the key of a label", level.Label)
	}
	level.Link, err = network.ParseLink(spec.GetHops(), spec.GetLatency(), spec.GetBandwidth())
	return level, err
}

// checkLevelIsNew fails if a level has the name or label of an earlier level, or of the level of the nodes.
func checkLevelIsNew(t *network.Topology, level, nodes network.Level) error {
	hasNodesName := level.Name == nodes.Name || level.Name == network.NodeLevel
	if hasNodesName || level.Label == nodes.Label {
		return errors.New("name: the nodes are the lowest level already")
	}
	if t.Depth(level.Name) > 0 || t.Depth(level.Label) > 0 {
		return fmt.Errorf("name: an earlier level is %.60q too, or has its label", level.Name)
	}
	return nil
}

// addBranch adds to a topology's Paths the units and nodes that lie under a path. field is the name of their parent's field in
// errors, with a final dot.
func addBranch(t *network.Topology, above []string, field string, units []*headroomv1.TopologyBranch, nodes []string) error {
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
		names, err := network.Hostlist(list, network.MaxNodes-len(t.Paths))
		if err != nil {
			return fmt.Errorf("%snodes[%d]: %w", field, i, err)
		}
		for _, name := range names {
			earlier, repeated := t.Paths[name]
			if repeated {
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
		if err := addBranch(t, append(slices.Clip(above), unit.GetName()), own, unit.GetUnits(), unit.GetNodes()); err != nil {
			return err
		}
	}
	return nil
}
