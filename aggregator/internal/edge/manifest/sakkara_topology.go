package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const sakkaraTopologyLabel = "sakkara.topology"

// isConfigMapWith reports whether the object is a ConfigMap with the label.
// It decodes only the labels, so other ConfigMaps may hold anything.
func (o Object) isConfigMapWith(label string) bool {
	if o.Kind != "ConfigMap" || cmp.Or(o.APIVersion, "v1") != "v1" {
		return false
	}
	var object struct {
		Metadata struct{ Labels map[string]json.RawMessage }
	}
	return json.Unmarshal(o.JSON, &object) == nil && object.Metadata.Labels[label] != nil
}

func (o Object) configMapData() (map[string]string, *Error) {
	var object corev1.ConfigMap
	_, bad := decodeChecked(o.JSON, &object)
	return object.Data, bad
}

func (o Object) sakkaraTopology(d *model.Definition) (any, *Error) {
	data, bad := o.configMapData()
	if bad != nil {
		return nil, bad
	}
	d.Name = cmp.Or(objectName(data["name"]), d.Name)
	levels, bad := sakkaraLevels(data["level-names"])
	if bad != nil {
		return nil, bad
	}
	tree := sakkaraTree{levels: levels, parents: map[string]string{}}
	root, bad := tree.branch([]byte(data["tree"]), "data.tree", 0)
	if bad != nil {
		return nil, bad
	}
	spec := &headroomv1.TopologySpec{Tree: root.Units, Nodes: root.Nodes, NodeLevel: levels[len(levels)-1]}
	for _, name := range levels[:len(levels)-1] {
		spec.Levels = append(spec.Levels, &headroomv1.TopologyLevel{Name: name})
	}
	return defineTopology(d, spec, "data.")
}

var notInName = regexp.MustCompile(`[^a-z0-9-]+`)

// objectName turns free text into a valid object name. It returns "" if nothing of the text is left.
func objectName(text string) string {
	const most = 253
	var parts []string
	for part := range strings.SplitSeq(strings.ToLower(text), ".") {
		part = strings.Trim(notInName.ReplaceAllString(part, "-"), "-")
		if part != "" {
			parts = append(parts, part)
		}
	}
	name := strings.Join(parts, ".")
	return strings.TrimRight(name[:min(len(name), most)], "-.")
}

func sakkaraLevels(text string) (levels []string, _ *Error) {
	const path = "data.level-names"
	if json.Unmarshal([]byte(text), &levels) != nil || len(levels) == 0 {
		return nil, wrongType(path, `a JSON list of names such as ["rack", "node"]`, text)
	}
	if len(levels) > network.MaxLevels+1 {
		return nil, badField(path, "%d levels above the nodes are past the limit of %d", len(levels)-1, network.MaxLevels)
	}
	named := map[string]bool{}
	for i, name := range levels {
		switch {
		case name == "" || named[name]:
			return nil, badField(element(path, i), "%q is empty or repeated", clip(name))
		case name == network.NodeLevel && i < len(levels)-1:
			return nil, badField(element(path, i), "only the last level can be called %q", name)
		}
		named[name] = true
	}
	return levels, nil
}

type sakkaraTree struct {
	levels []string
	// parents gives the path of each node's parent.
	parents map[string]string
}

// branch reads one unit of the tree. Its members belong to levels[depth].
func (t sakkaraTree) branch(text []byte, path string, depth int) (*headroomv1.TopologyBranch, *Error) {
	members, bad := jsonMembers(text, path)
	if bad != nil {
		return nil, bad
	}
	if len(members) == 0 {
		return nil, badField(path, "has no %s under it; every leaf must be a node, at depth %d", clip(t.levels[depth]), len(t.levels))
	}
	branch := &headroomv1.TopologyBranch{}
	for _, m := range members {
		if depth == len(t.levels)-1 {
			if bad := t.addNode(m, path); bad != nil {
				return nil, bad
			}
			branch.Nodes = append(branch.Nodes, m.name)
			continue
		}
		unit, bad := t.branch(m.value, member(path, m.name), depth+1)
		if bad != nil {
			return nil, bad
		}
		branch.Units = append(branch.Units, unit)
		unit.Name = m.name
	}
	return branch, nil
}

func (t sakkaraTree) addNode(node jsonMember, parent string) *Error {
	path := member(parent, node.name)
	below, bad := jsonMembers(node.value, path)
	switch {
	case bad != nil:
		return bad
	case len(below) > 0:
		return badField(path, "has %q under it, deeper than the %d levels of level-names", clip(below[0].name), len(t.levels))
	case strings.ContainsAny(node.name, ",[] \t\n"): // A TopologySpec would read such a name as a hostlist.
		return badField(path, "is not the name of a node")
	case t.parents[node.name] != "":
		return badField(path, "this node is under %s too", t.parents[node.name])
	case len(t.parents) == network.MaxNodes:
		return badField(path, "past the limit of 100,000 nodes")
	}
	t.parents[node.name] = parent
	return nil
}

type jsonMember struct {
	name  string
	value json.RawMessage
}

// jsonMembers returns a JSON object's members in order. Decoding into a map would hide a repeated key.
func jsonMembers(text []byte, path string) (members []jsonMember, _ *Error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, badField(path, "missing")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, badField(path, "is not JSON: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	open, _ := decoder.Token()
	if open != json.Delim('{') {
		return nil, badField(path, "must be a JSON object, not %s", clip(string(text)))
	}
	named := map[string]bool{}
	for decoder.More() {
		// The text is valid, so neither step can fail.
		key, _ := decoder.Token()
		m := jsonMember{name: key.(string)}
		_ = decoder.Decode(&m.value)
		switch {
		case m.name == "":
			return nil, badField(path, "has an empty key")
		case named[m.name]:
			return nil, badField(member(path, m.name), "this key is repeated")
		}
		named[m.name] = true
		members = append(members, m)
	}
	return members, nil
}
