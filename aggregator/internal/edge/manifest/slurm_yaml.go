package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// slurmTopology is one entry of Slurm's topology.yaml. A field of the type any is accepted and does not affect placement.
type slurmTopology struct {
	Name                string `json:"topology"`
	ClusterDefault      bool   `json:"cluster_default"`
	EnableOneNodeSelect any    `json:"enable_one_node_select"`

	// Flat is a boolean, or a mapping of options.
	Flat any `json:"flat"`
	Tree *struct {
		Switches []struct {
			Name     string `json:"switch"`
			Children string `json:"children"`
			Nodes    string `json:"nodes"`
		} `json:"switches"`
	} `json:"tree"`
	Block *struct {
		Sizes  []int `json:"block_sizes"`
		Blocks []struct {
			Name  string `json:"block"`
			Nodes string `json:"nodes"`
		} `json:"blocks"`
	} `json:"block"`
	// A ring and a torus are not trees, so their contents are not read.
	Ring  any `json:"ring"`
	Torus any `json:"torus3d"`
}

// isSlurmYAML reports whether a document is a topology.yaml. That is a list whose first entry names a topology and has no kind.
func isSlurmYAML(document []byte) bool {
	if document[0] != '[' {
		return false
	}
	// Decoding into an array of one skips the other entries.
	var first [1]struct {
		Kind     json.RawMessage `json:"kind"`
		Topology json.RawMessage `json:"topology"`
	}
	return json.Unmarshal(document, &first) == nil && first[0].Topology != nil && first[0].Kind == nil
}

// slurmYAML emits one Topology for each entry of a topology.yaml.
func (d *decoder) slurmYAML(document []byte) error {
	if err := checkRequestSize(document, d.source); err != nil {
		return err
	}
	entries, places, err := readSlurmEntries(document, d.source)
	if err != nil {
		return err
	}
	// Only the first entry that claims to be the default is that.
	defaultEntry := slices.IndexFunc(entries, func(entry slurmTopology) bool { return entry.ClusterDefault })
	hostlistNames := 0
	for i, entry := range entries {
		f := slurmFile{
			source:              places[i],
			allowsEmptySwitches: true,
			names:               hostlistNames,
			parentOf:            map[string]*slurmLine{},
		}
		spec, err := f.entryTopology(entry)
		if err != nil {
			return err
		}
		hostlistNames = f.names
		spec.ClusterDefault = i == defaultEntry
		o, err := topologyObject(entry.Name, spec, places[i])
		if err != nil {
			return err
		}
		if err := d.emit(o); err != nil {
			return err
		}
	}
	return nil
}

// readSlurmEntries returns the entries of a topology.yaml and the place of each. Their names are made valid object names.
func readSlurmEntries(document []byte, source string) (entries []slurmTopology, places []string, _ error) {
	items, err := header{Items: document}.items(source)
	if err != nil {
		return nil, nil, err
	}
	named := map[string]bool{}
	for i, item := range items {
		place := fmt.Sprintf("%s: item %d", source, i+1)
		var entry slurmTopology
		unknown, bad := decodeChecked(item, &entry)
		if bad != nil {
			return nil, nil, bad.at(place)
		}
		name := objectName(entry.Name)
		if name == "" {
			return nil, nil, badField("topology", "needs a name with a letter or a digit").at(place)
		}
		place += " (topology " + clip(entry.Name) + ")"
		if len(unknown) > 0 {
			return nil, nil, badField(unknown[0], "not a field of Slurm's topology.yaml").at(place)
		}
		if named[name] {
			return nil, nil, badField("topology", "an earlier entry is called %s too", name).at(place)
		}
		named[name] = true
		entry.Name = name
		entries = append(entries, entry)
		places = append(places, place)
	}
	return entries, places, nil
}

// entryTopology converts one entry of a topology.yaml.
func (f *slurmFile) entryTopology(entry slurmTopology) (*headroomv1.TopologySpec, error) {
	isFlat, bad := entry.isFlat()
	if bad != nil {
		return nil, bad.at(f.source)
	}
	types := 0
	for _, isSet := range []bool{isFlat, entry.Tree != nil, entry.Block != nil, entry.Ring != nil, entry.Torus != nil} {
		if isSet {
			types++
		}
	}
	switch {
	case types != 1:
		return nil, &Error{Place: f.source, Problem: "needs exactly one of tree, block, flat, ring and torus3d"}
	case isFlat:
		return flatTopology(), nil
	case entry.Ring != nil || entry.Torus != nil:
		return flatTopology("Slurm's rings and toruses are not modelled, so this topology is flat"), nil
	}
	hasNodes := false
	for _, line := range entry.lines() {
		if err := f.addLine(line); err != nil {
			return nil, err
		}
		hasNodes = hasNodes || line.values["nodes"] != ""
	}
	// Slurm can add nodes to switches and blocks while it runs, so the file may list none.
	if !hasNodes {
		return flatTopology("the file lists no nodes in this topology, so it is flat"), nil
	}
	return f.topology()
}

func (t slurmTopology) isFlat() (bool, *Error) {
	switch t.Flat.(type) {
	case nil:
		return false, nil
	case map[string]any:
		return true, nil
	}
	value, bad := asBool(t.Flat, "flat")
	return value == true, bad
}

// flatTopology has every node of the fleet, and no level above the nodes.
func flatTopology(notes ...string) *headroomv1.TopologySpec {
	return &headroomv1.TopologySpec{NodeLevel: network.NodeLevel, Notes: notes}
}

// lines returns the lines that a topology.conf would have for the entry's switches or blocks.
func (t slurmTopology) lines() []*slurmLine {
	var lines []*slurmLine
	add := func(place, kind string, values map[string]string) {
		lines = append(lines, &slurmLine{number: len(lines), place: place, kind: kind, values: values})
	}
	if t.Tree != nil {
		for i, s := range t.Tree.Switches {
			values := map[string]string{"switchname": s.Name, "switches": tidyHostlist(s.Children), "nodes": tidyHostlist(s.Nodes)}
			add(element("tree.switches", i), "switchname", values)
		}
		return lines
	}
	for i, block := range t.Block.Blocks {
		add(element("block.blocks", i), "blockname", map[string]string{"blockname": block.Name, "nodes": tidyHostlist(block.Nodes)})
	}
	var sizes []string
	for _, size := range t.Block.Sizes {
		sizes = append(sizes, strconv.Itoa(size))
	}
	if len(sizes) > 0 {
		add("block.block_sizes", "blocksizes", map[string]string{"blocksizes": strings.Join(sizes, ",")})
	}
	return lines
}

// tidyHostlist separates a hostlist's parts by single commas. Slurm also takes spaces there, which a folded YAML string has.
func tidyHostlist(list string) string {
	parts := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return strings.Join(parts, ",")
}
